// HotSpot's exports, and the flags that it describes for its own debugger.
#pragma once

#include <string_view>

namespace cheri::jvm {

/// An export of the library that the JVM's functions are in, or null.
void *findInJvm(const char *name);

/// Whether a flag such as `UseG1GC` is known to be on, however it was set. False before JDK 11.
bool isFlagOn(std::string_view name);

} // namespace cheri::jvm
