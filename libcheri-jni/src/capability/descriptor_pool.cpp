#include "capability/descriptor_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "arch/x86_64/processor.h"

namespace cheri {
namespace {

/// The high bits of 64 bytes. Racing stores may or may not be seen.
[[gnu::no_sanitize("thread")]] uint64_t highBitsOf(const uint8_t *bytes) {
  uint64_t bits = 0;
  for (unsigned offset = 0; offset < 64; offset += sizeof(arch::Bytes))
    bits |= uint64_t{arch::highBits(*reinterpret_cast<const arch::Bytes *>(bytes + offset))}
            << offset;
  return bits;
}

} // namespace

std::optional<TagBatch> DescriptorPool::takeReleased(uint32_t taker) {
  while (nextBatch_ < released_.batches()) {
    const TagBatch batch = released_.batch(nextBatch_++);
    if (batch.unused != 0) {
      // The next sweep must not take them for freed while they wait in a thread's cache.
      if (batch.unused == UINT64_MAX)
        std::memset(&map_[batch.first / kTagStride], markOf(taker), 64);
      else
        for (TagBatch rest = batch; rest.unused != 0;)
          poke(map_[rest.take() / kTagStride], markOf(taker));
      noteTaken(std::popcount(batch.unused));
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
  noteTaken(count);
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
  taken_ = 0;
  return quarantinedYoung({});
}

DescriptorPool::Quarantine DescriptorPool::quarantinedYoung(const TagSet &elders) {
  Quarantine quarantine{TagSet(top_), 0, top_};
  for (size_t index = first_ / TagSet::kTagsPerWord; index < quarantine.tags.batches(); ++index) {
    TagBatch batch = quarantine.tags.batch(index);
    const uint64_t young = ~elders.batch(index).unused;
    if (young == 0)
      continue;
    batch.unused = highBitsOf(&map_[batch.first / kTagStride]) & young;
    // These may be taken while the sweep goes on.
    if (index >= nextBatch_)
      batch.unused &= ~released_.batch(index).unused;
    quarantine.tags.insert(batch);
    quarantine.count += std::popcount(batch.unused);
    if (batch.unused != 0)
      quarantine.lowest = std::min(quarantine.lowest, batch.take());
  }
  takenLately_ = 0;
  return quarantine;
}

void DescriptorPool::forgetQuarantine() {
  std::memset(&map_[first_ / kTagStride], 0, used().size());
}

void DescriptorPool::release(TagSet tags) {
  for (; nextBatch_ < released_.batches(); ++nextBatch_)
    tags.insert(released_.batch(nextBatch_));
  released_ = std::move(tags);
  nextBatch_ = 0;
}

void DescriptorPool::releaseYoung(Quarantine young) {
  taken_ -= std::min(taken_, young.count);
  release(std::move(young.tags));
}

TagSet DescriptorPool::inUse() const {
  TagSet tags(top_);
  for (size_t index = 0; index < tags.batches(); ++index) {
    TagBatch batch = released_.batch(index);
    batch.unused = index >= nextBatch_ ? ~batch.unused : UINT64_MAX;
    if (const uint32_t below = TagRange{batch.first, top_}.size(); below < 64)
      batch.unused &= (uint64_t{1} << below) - 1;
    tags.insert(batch);
  }
  return tags;
}

} // namespace cheri
