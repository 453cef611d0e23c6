// The descriptors of blocks, mappings, thread-locals and locals: all that lie in the region.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "capability/descriptor.h"

namespace cheri {

/// Up to 64 unused descriptors, which one thread takes without a lock.
struct TagBatch {
  Tag first = 0;
  uint64_t unused = 0;

  Tag take() {
    const Tag tag = first + std::countr_zero(unused) * kTagStride;
    unused &= unused - 1;
    return tag;
  }
};

/// A set of tags below some limit.
class TagSet {
public:
  static constexpr Tag kTagsPerWord = 64 * kTagStride;

  TagSet() = default;
  explicit TagSet(Tag limit) : words_(limit / kTagsPerWord + 1) {}

  [[nodiscard]] bool contains(Tag tag) const {
    return (words_[tag / kTagsPerWord] & bit(tag)) != 0;
  }
  void insert(TagBatch batch) { words_[batch.first / kTagsPerWord] |= batch.unused; }
  void erase(Tag tag) { words_[tag / kTagsPerWord] &= ~bit(tag); }

  [[nodiscard]] size_t batches() const { return words_.size(); }
  /// Empty beyond the limit.
  [[nodiscard]] TagBatch batch(size_t index) const {
    return {static_cast<Tag>(index * kTagsPerWord), index < words_.size() ? words_[index] : 0};
  }

private:
  static uint64_t bit(Tag tag) { return uint64_t{1} << (tag / kTagStride % 64); }

  std::vector<uint64_t> words_;
};

/// Blocks take descriptors from the bottom of the range, and further stacks from the top. Not
/// thread-safe, but for `owns` and `quarantine`.
class DescriptorPool {
public:
  /// `map` is zeroes, with a byte for each descriptor of the table.
  DescriptorPool(Table table, uint8_t *map, TagRange range)
      : table_(table), map_(map), first_(range.first), top_(range.first), limit_(range.end) {}

  [[nodiscard]] bool owns(Tag tag) const { return tag >= first_ && tag < peek(top_); }
  [[nodiscard]] TagRange used() const { return {first_, top_}; }

  /// Descriptors that the last sweep released. `taker` is a number for the thread.
  [[nodiscard]] std::optional<TagBatch> takeReleased(uint32_t taker);
  /// For a descriptor that `taker` once took: false if it has since gone to another thread.
  [[nodiscard]] bool isStillWith(Tag tag, uint32_t taker) const {
    const uint8_t mark = peek(map_[tag / kTagStride]);
    return mark == 0 || mark == markOf(taker);
  }
  /// Descriptors that have never been used.
  [[nodiscard]] std::optional<TagBatch> takeFresh();
  /// The first of `count` consecutive descriptors, which are never given back.
  [[nodiscard]] std::optional<Tag> takeRun(uint64_t count);
  [[nodiscard]] std::optional<Tag> takeForStack(uint64_t count);

  /// Hands an emptied descriptor to the next sweep. The caller must not write it again.
  void quarantine(Tag tag) { poke(map_[tag / kTagStride], kQuarantined); }
  /// For a reset, since copying the pool does not restore the map. What was in quarantine at the
  /// snapshot then stays out of use.
  void forgetQuarantine();

  /// How many descriptors were taken since `quarantined` was last asked, less those that have come
  /// back young.
  [[nodiscard]] uint64_t taken() const { return taken_; }
  /// How many were taken since either kind of quarantine was asked for.
  [[nodiscard]] uint64_t takenLately() const { return takenLately_; }
  struct Quarantine {
    TagSet tags;
    uint64_t count;
    /// No tag in the set is below this.
    Tag lowest;
  };
  [[nodiscard]] Quarantine quarantined();
  /// Takes the part of the quarantine of which no tag remains, besides what is still released.
  void release(TagSet tags);

  /// Those that a tag may name now: all that were ever taken, but for what is released.
  [[nodiscard]] TagSet inUse() const;
  /// The part of the quarantine that is not among `elders`, and its `release`.
  [[nodiscard]] Quarantine quarantinedYoung(const TagSet &elders);
  void releaseYoung(Quarantine young);

private:
  static constexpr uint8_t kQuarantined = 0x80;

  static uint8_t markOf(uint32_t taker) { return 1 + taker % (kQuarantined - 1); }

  void noteTaken(uint64_t count) {
    taken_ += count;
    takenLately_ += count;
  }

  Table table_;
  /// Lets a sweep find those in quarantine without reading every descriptor. With bytes rather than
  /// bits, threads need no atomic instruction. The other bits mark who took it last.
  uint8_t *map_;
  Tag first_;
  Tag top_;
  Tag limit_;
  uint64_t taken_ = 0;
  uint64_t takenLately_ = 0;
  TagSet released_;
  size_t nextBatch_ = 0;
};

} // namespace cheri
