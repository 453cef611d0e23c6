// What the gate tells those who read a policy or a sandbox class.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cheri/policy/policy.h"

namespace cheri::kernel {

/// For `Policy::parse`. A `Gate` takes only a policy that was parsed with this.
std::optional<policy::SystemCall> findSystemCall(std::string_view name);

/// For `policy::explain`: the grants and rules that may not do what was meant, on this machine.
std::vector<std::string> findWarnings(const policy::ClassPolicy &policy);

/// The call's name, with a note if a sandbox class cannot make it by default.
std::string describeCall(uint32_t number);

} // namespace cheri::kernel
