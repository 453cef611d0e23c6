// The tags of a region: one for each aligned 8 bytes.
#pragma once

#include <cstdint>

#include "capability/descriptor.h"
#include "capability/tag_runs.h"

namespace cheri {

/// A tag is always written whole, because half of one could name any descriptor. Lines of zeroes
/// are not written over zeroes, so memory that holds no pointers needs no shadow pages.
class Shadow {
public:
  Shadow(std::byte *start, uint64_t tagMask) : start_(start), tagMask_(tagMask) {}

  Tag &operator[](uint64_t address) const {
    return *reinterpret_cast<Tag *>(start_ + ((address & tagMask_) >> 1));
  }

  /// `address` is a multiple of 8, and `size` is rounded up to one.
  void clear(uint64_t address, uint64_t size) const;

  static constexpr uint64_t kLongestShortClear = kTagsPerLine * 8;
  /// The same, in line. Says whether there was a tag.
  [[nodiscard]] bool clearShort(uint64_t address, uint64_t size) const {
    return clearShortRun(&(*this)[address], (size + 7) / 8);
  }

  /// Gives back to the system the whole pages that hold the tags of a range, which are all zero.
  void release(uint64_t address, uint64_t size) const;

  /// Moves the tags of the pointers that can lie wholly in a range. The two are aligned alike, and
  /// `origin` is the shadow of `from`.
  void copy(uint64_t to, const Shadow &origin, uint64_t from, uint64_t size) const;

private:
  std::byte *start_;
  uint64_t tagMask_;
};

} // namespace cheri
