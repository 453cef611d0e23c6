#include "descriptor_pool.h"

#include <utility>

namespace cheri {

std::optional<TagBatch> DescriptorPool::takeReleased() {
  while (nextBatch_ < released_.batches()) {
    const TagBatch batch = released_.batch(nextBatch_++);
    if (batch.unused != 0) {
      taken_ += std::popcount(batch.unused);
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
  // A snapshot may bring these back as they are now, after their tags have been in use.
  for (Tag tag = *first; tag != top_; tag += kTagStride)
    poke(table_[tag].base, kNowhere);
  return TagBatch{*first, ~uint64_t{0} >> (64 - count)};
}

std::optional<Tag> DescriptorPool::takeRun(uint64_t count) {
  if (count > (limit_ - top_) / kTagStride)
    return std::nullopt;
  const Tag first = top_;
  poke(top_, first + count * kTagStride);
  return first;
}

std::optional<Tag> DescriptorPool::takeForStack(uint64_t count) {
  if (count > (limit_ - top_) / kTagStride)
    return std::nullopt;
  return limit_ -= count * kTagStride;
}

DescriptorPool::Quarantine DescriptorPool::quarantined() {
  Quarantine quarantine{TagSet(top_)};
  for (Tag tag = first_; tag != top_; tag += kTagStride)
    if ((labelOf(table_[tag]) & label::kFreed) != 0) {
      quarantine.tags.insert(tag);
      ++quarantine.count;
    }
  taken_ = 0;
  return quarantine;
}

void DescriptorPool::release(TagSet tags) {
  for (size_t index = 0; index < tags.batches(); ++index)
    for (TagBatch batch = tags.batch(index); batch.unused != 0;) {
      uint64_t &tagMask = table_[batch.take()].tagMask;
      poke(tagMask, peek(tagMask) & ~labelled(0, UINT16_MAX));
    }
  for (; nextBatch_ < released_.batches(); ++nextBatch_)
    for (TagBatch batch = released_.batch(nextBatch_); batch.unused != 0;)
      tags.insert(batch.take());
  released_ = std::move(tags);
  nextBatch_ = 0;
}

} // namespace cheri
