// Where a library tells the loader to look for those that it needs.
#pragma once

#include <string>
#include <vector>

namespace cheri::process {

/// The first few folders of its `DT_RUNPATH` and `DT_RPATH`, as written. The file is hostile.
std::vector<std::string> runPathOf(int library);

/// The parts of a search path, empty ones included.
std::vector<std::string> splitSearchPath(std::string_view text, std::string_view separators);

} // namespace cheri::process
