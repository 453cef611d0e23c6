// The library, and its functions.
#pragma once

#include <array>

#include "lane.h"

namespace cheri::helper {

void loadLibrary(Lane &lane);

/// What the JVM means by a number. If that is null, an `UnsatisfiedLinkError` is pending.
void *findFunction(Lane &lane, uint32_t number);

/// A name for a function that holds in the library's later helpers too, where that can be.
std::array<char, 1024> keyOf(const void *function);

} // namespace cheri::helper
