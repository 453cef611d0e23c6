// Finds which bytes of a copy the library has changed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "lane.h"

namespace cheri::helper {

/// What the bytes around a copy hold, so that a store to them shows.
inline constexpr int kCanary = 0xa5;
bool isCanary(const std::byte *bytes, size_t size);

/// Brings `twin` up to date with `copy`, and has the JVM store the bytes in which they differed.
/// `request` is `WriteArray` or `WriteBuffer`, and `offset` is the copy's in `target`. Both copies
/// are in the arena. False after a fault.
[[nodiscard]] bool sendChanges(Lane &lane, Request request, uint64_t target, uint64_t offset,
                               const std::byte *copy, std::byte *twin, size_t size);

/// Stores the bytes in which `latest` differs from the twin, in both the twin and the copy.
void takeChanges(const std::byte *latest, std::byte *copy, std::byte *twin, size_t size);

} // namespace cheri::helper
