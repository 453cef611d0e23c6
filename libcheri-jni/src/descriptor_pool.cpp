#include "descriptor_pool.h"

#include <algorithm>
#include <utility>

namespace cheri {

std::optional<TagBatch> DescriptorPool::takeReleased() {
  while (nextBatch_ < released_.batches()) {
    const TagBatch batch = released_.batch(nextBatch_++);
    if (batch.unused != 0) {
      // The next sweep must not take them for freed while they wait in a thread's cache.
      for (TagBatch rest = batch; rest.unused != 0; ++taken_) {
        uint64_t &tagMask = table_[rest.take()].tagMask;
        poke(tagMask, peek(tagMask) & ~labelled(0, UINT16_MAX));
      }
      return batch;
    }
  }
  return std::nullopt;
}

std::optional<TagBatch> DescriptorPool::takeFresh() {
  // A small heap takes few, because a reset has to look at each.
  const unsigned count = used().size() < 64 ? 16 : 64;
  const std::optional<Tag> first = takeRun(count);
  if (!first)
    return std::nullopt;
  taken_ += count;
  return TagBatch{*first, ~uint64_t{0} >> (64 - count)};
}

std::optional<Tag> DescriptorPool::takeRun(uint64_t count) {
  if (count > (limit_ - top_) / kTagStride)
    return std::nullopt;
  const Tag first = top_;
  // A racing thread can come by one of these tags before it is filled, and must not pair a base of
  // zero with the new ends.
  for (uint64_t index = 0; index < count; ++index)
    poke(table_[first + index * kTagStride].base, kNowhere);
  poke(top_, first + count * kTagStride);
  return first;
}

std::optional<Tag> DescriptorPool::takeForStack(uint64_t count) {
  if (count > (limit_ - top_) / kTagStride)
    return std::nullopt;
  return limit_ -= count * kTagStride;
}

DescriptorPool::Quarantine DescriptorPool::quarantined() {
  Quarantine quarantine{TagSet(top_), 0, top_};
  const Table table = table_;
  for (size_t index = 0; index < quarantine.tags.batches(); ++index) {
    TagBatch batch = quarantine.tags.batch(index);
    const Tag end = std::min<uint64_t>(uint64_t{batch.first} + TagSet::kTagsPerWord, top_);
    for (Tag tag = std::max(batch.first, first_); tag < end; tag += kTagStride) {
      const uint64_t freed = (labelOf(table[tag]) & label::kFreed) != 0 ? 1 : 0;
      batch.unused |= freed << (tag / kTagStride % 64);
    }
    quarantine.tags.insert(batch);
    quarantine.count += std::popcount(batch.unused);
    if (batch.unused != 0)
      quarantine.lowest = std::min(quarantine.lowest, batch.take());
  }
  taken_ = 0;
  return quarantine;
}

void DescriptorPool::release(TagSet tags) {
  released_ = std::move(tags);
  nextBatch_ = 0;
}

} // namespace cheri
