// A policy, described for people.
#pragma once

#include <string>
#include <vector>

#include "cheri/policy/policy.h"

namespace cheri::policy {

/// What the enforcer of a policy finds in it that may not be meant.
using FindWarnings = std::vector<std::string> (*)(const ClassPolicy &policy);

/// Lines that say what each sandbox class may do, with the warnings for it.
std::string explain(const Policy &policy, FindWarnings findWarnings);

} // namespace cheri::policy
