// The descriptors of blocks, mappings, thread-locals and locals: all that lie in the region.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "descriptor.h"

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
  [[nodiscard]] TagBatch batch(size_t index) const {
    return {static_cast<Tag>(index * kTagsPerWord), words_[index]};
  }

private:
  static uint64_t bit(Tag tag) { return uint64_t{1} << (tag / kTagStride % 64); }

  std::vector<uint64_t> words_;
};

/// Blocks take descriptors from the bottom of the range, and stacks from the top. There is no list
/// of those in quarantine: a sweep finds them by their label. Not thread-safe, but for `owns`.
class DescriptorPool {
public:
  DescriptorPool(Table table, TagRange range)
      : table_(table), first_(range.first), top_(range.first), limit_(range.end) {}

  [[nodiscard]] bool owns(Tag tag) const { return tag >= first_ && tag < peek(top_); }
  [[nodiscard]] TagRange used() const { return {first_, top_}; }

  /// Descriptors that the last sweep released.
  [[nodiscard]] std::optional<TagBatch> takeReleased();
  /// Descriptors that have never been used.
  [[nodiscard]] std::optional<TagBatch> takeFresh();
  /// The first of `count` consecutive descriptors, which are never given back.
  [[nodiscard]] std::optional<Tag> takeRun(uint64_t count);
  [[nodiscard]] std::optional<Tag> takeForStack(uint64_t count);

  /// How many descriptors were taken since `quarantined` was last asked.
  [[nodiscard]] uint64_t taken() const { return taken_; }
  struct Quarantine {
    TagSet tags;
    uint64_t count;
    /// No tag in the set is below this.
    Tag lowest;
  };
  [[nodiscard]] Quarantine quarantined();
  /// Takes the part of the quarantine of which no tag remains.
  void release(TagSet tags);

private:
  Table table_;
  Tag first_;
  Tag top_;
  Tag limit_;
  uint64_t taken_ = 0;
  TagSet released_;
  size_t nextBatch_ = 0;
};

} // namespace cheri
