// The tags of a region: one for each aligned 8 bytes.
#pragma once

#include <cstdint>

#include "descriptor.h"

namespace cheri {

/// A tag is always written whole, because half of one could name any descriptor. Zeroes are not
/// written over zeroes, so memory that holds no pointers needs no shadow pages.
class Shadow {
public:
  Shadow(std::byte *start, uint64_t tagMask) : start_(start), tagMask_(tagMask) {}

  Tag &operator[](uint64_t address) const {
    return *reinterpret_cast<Tag *>(start_ + ((address & tagMask_) >> 1));
  }

  /// `address` is a multiple of 16, and `size` is rounded up to one.
  void clear(uint64_t address, uint64_t size) const {
    if (size > kShortClear) [[unlikely]] {
      clearLong(address, size);
      return;
    }
    clearPairs(reinterpret_cast<uint64_t *>(&(*this)[address]), (size + 15) / 16);
  }

  /// Moves the tags of the pointers that can lie wholly in a range. The two are aligned alike.
  void copy(uint64_t to, uint64_t from, uint64_t size) const;

private:
  static constexpr uint64_t kShortClear = 256;

  static void clearPairs(uint64_t *pairs, uint64_t count) {
    uint64_t unused = 0;
    // Counts are small and vary, so each further loop would be another mispredicted branch.
#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < count; ++i)
      poke(peek(pairs[i]) != 0 ? pairs[i] : unused, 0);
  }
  void clearLong(uint64_t address, uint64_t size) const;

  std::byte *start_;
  uint64_t tagMask_;
};

/// Sixteen tags, for skipping quickly over memory that holds no pointers.
inline constexpr size_t kTagsPerLine = 16;
// NOLINTNEXTLINE(modernize-use-using): an alias would drop the alignment, and so does `auto`.
typedef Tag FourTags __attribute__((vector_size(16), aligned(4), may_alias));

/// Racing stores may or may not be seen.
[[gnu::no_sanitize("thread")]] inline bool lineIsClear(const Tag *tags) {
  const FourTags *four = reinterpret_cast<const FourTags *>(tags);
  return __builtin_reduce_or(four[0] | four[1] | four[2] | four[3]) == 0;
}

[[gnu::no_sanitize("thread")]] inline bool lineIsBelow(const Tag *tags, Tag limit) {
  const FourTags *four = reinterpret_cast<const FourTags *>(tags);
  return __builtin_reduce_and((four[0] < limit) & (four[1] < limit) & (four[2] < limit) &
                              (four[3] < limit)) != 0;
}

} // namespace cheri
