// The shared libraries that the process has loaded.
#pragma once

#include <string>

namespace cheri::jvm {

/// Whether any of them exports the symbol, even one that was loaded for its own use alone.
bool isInAnyLibrary(const std::string &symbol);

} // namespace cheri::jvm
