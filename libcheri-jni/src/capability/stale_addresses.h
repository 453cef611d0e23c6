// The addresses that earlier sandboxes used. The host may still hold one as a handle, so no later
// sandbox puts anything there, and a use of one can be told from a wild pointer. Thread-safe.
#pragma once

#include <cstdint>

namespace cheri::stale {

/// Regions start and end on multiples of this.
inline constexpr uint64_t kGranule = uint64_t{2} << 30;

void add(uint64_t start, uint64_t end);
[[nodiscard]] bool contains(uint64_t address);
/// How many bytes at the start of a region a new sandbox must leave unused.
[[nodiscard]] uint64_t prefixOf(uint64_t region, uint64_t size);
/// For a region that is needed again, when no other has room.
void forget(uint64_t region, uint64_t size);

/// Notes a block that the host had been told of. Only the latest are remembered.
void addHandle(uint64_t start, uint64_t end);
/// Far fewer numbers pass this than `contains`, so it is safe to ask of one that is merely cast.
[[nodiscard]] bool isHandle(uint64_t address);

} // namespace cheri::stale
