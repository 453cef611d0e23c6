// What a helper may do, and what Linux must offer for that to be enforced.
#pragma once

#include <string>
#include <vector>

#include "cheri/process/call_table.h"

namespace cheri::process {

/// The verdict on each call before `merge` adds the rules. Only `descriptors` has a part in it.
CallTable defaultCalls(const policy::ClassPolicy &policy);

/// A phrase for each thing that confinement needs and this machine lacks.
std::vector<std::string> missingForConfinement();

} // namespace cheri::process
