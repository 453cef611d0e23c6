// The slot sizes of small blocks: steps of 16 bytes up to 256, then eight for each doubling.
#pragma once

#include <bit>
#include <cstdint>

namespace cheri {

inline constexpr unsigned kSizeClasses = 72;
/// The class of a block that has pages to itself.
inline constexpr unsigned kLargeClass = kSizeClasses;
inline constexpr uint64_t kSmallestLargeBlock = 32768;

/// A slot is always bigger than its block, so that one past the end is no other block's address.
constexpr unsigned sizeClassOf(uint64_t size) {
  if (size < 256)
    return size / 16;
  const unsigned shift = std::bit_width(size) - 4;
  return (shift - 4) * 8 + (size >> shift);
}

constexpr uint32_t slotSizeOf(unsigned sizeClass) {
  return sizeClass < 16 ? (sizeClass + 1) * 16 : (sizeClass % 8 + 9) << (sizeClass / 8 + 3);
}

static_assert(sizeClassOf(kSmallestLargeBlock - 1) == kSizeClasses - 1);
static_assert([] {
  for (unsigned c = 0; c < kSizeClasses; ++c)
    if (sizeClassOf(slotSizeOf(c) - 1) != c || sizeClassOf(slotSizeOf(c)) != c + 1)
      return false;
  return true;
}());

} // namespace cheri
