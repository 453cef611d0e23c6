// Policies and system calls, described for people.
#pragma once

#include <cstdint>
#include <string>

#include "cheri/kernel/policy.h"

namespace cheri::kernel {

/// Lines that say what each sandbox class may do, and warn of what may not be meant.
std::string explain(const Policy &policy);

/// The call's name, with a note if a sandbox class cannot make it by default.
std::string describeCall(uint32_t number);

} // namespace cheri::kernel
