// Delegates a block of the loaded class's off-heap arena when C first casts an address in it.
#pragma once

#include <optional>

#include "cheri/sandbox.h"

namespace cheri::jvm {

/// For `SandboxOptions::castOutside`.
std::optional<Pointer> castOffHeap(Thread &thread, uint64_t address);

} // namespace cheri::jvm
