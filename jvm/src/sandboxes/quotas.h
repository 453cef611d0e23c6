// Running into the policy's `references` or `memory`. Each is logged once for a sandbox class, with
// the line that raises it.
#pragma once

#include <algorithm>
#include <string_view>

#include "sandboxes/instance.h"

namespace cheri::jvm {

/// The policy's `references`, as far as a sandbox has room for them.
inline uint32_t referenceQuota(const Instance &instance) {
  return std::min(instance.policy().references, SandboxOptions::kMostReferences);
}

enum class Counted : uint8_t { GlobalReferences, LocalReferences, Monitors };

/// These throw `Exhausted`.
[[noreturn, gnu::cold]] void exceedReferences(Instance &instance, Counted counted);
[[noreturn, gnu::cold]] void exceedMemory(Instance &instance, size_t copySize);

/// Serves `SandboxOptions::memoryFull`.
void logMemoryFull(Sandbox &sandbox);

} // namespace cheri::jvm
