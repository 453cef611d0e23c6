// A sandbox's heap. Its records are outside the region, so no bug inside can corrupt it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <span>

#include "capability/address_space.h"
#include "capability/descriptor_pool.h"
#include "capability/shadow.h"
#include "heap/pages.h"
#include "heap/size_classes.h"
#include "platform/biased_exchange.h"
#include "platform/quota.h"
#include "platform/spin_lock.h"

namespace cheri {

/// What one thread can allocate without a lock.
struct HeapCache {
  struct Slot {
    uint64_t base;
    /// Its entry of `Span::tags`. Finding that takes long, and would hold up `malloc`'s loads.
    Tag *entry;
  };
  struct Bin {
    /// A stack of free slots; one of the heap's records.
    Slot *slots;
    uint32_t count;
    uint16_t capacity;
    /// Whether the block that was freed last held a tag. If so the next probably will, and is
    /// spared the atomic instruction that comes with a block's first tag.
    bool expectsTags;
  };

  TagBatch tags;
  std::array<Bin, kSizeClasses> bins{};
};

/// A block whose descriptor a thread has emptied, and which is now that thread's alone.
struct ClaimedBlock {
  uint64_t base;
  uint64_t size;
  Tag tag;
  uint16_t label;
  bool mayHoldTags;

  [[nodiscard]] unsigned sizeClass() const { return label & 0xff; }
};

/// Free memory always has a clear shadow. Functions that take a `HeapCache` to allocate need a
/// descriptor in it, and give a null word when there is no room.
class Heap {
public:
  /// All that a reset restores, besides the records.
  struct State {
    Pages pages;
    DescriptorPool descriptors;
    std::array<SpanList, kSizeClasses> partial{};
    /// Whether each class has had a span. The first is short, for the sake of small sandboxes.
    std::array<bool, kSizeClasses> seasoned{};
    uint64_t charged = 0;
  };

  Heap(const AddressSpace &space, uint64_t start, TagRange tags, Quota &quota);

  /// The fast path: null unless the cache has a slot and a descriptor.
  Word allocateCached(HeapCache &cache, uint64_t size, unsigned sizeClass) {
    HeapCache::Bin &bin = cache.bins[sizeClass];
    if (bin.count == 0 || cache.tags.unused == 0) [[unlikely]]
      return {};
    const auto [base, entry] = bin.slots[--bin.count];
    const Tag tag = cache.tags.take();
    // Descriptors are taken in order, and have often left the cache while in quarantine.
    __builtin_prefetch(&table_[tag] + 32);
    poke(*entry, tag);
    return publish(tag, base, size, label::kBlock | sizeClass, bin.expectsTags);
  }

  struct Request {
    uint64_t size;
    uint64_t alignment = 16;
    bool zeroed = false;
    /// Leaves a large block room to grow where it is.
    bool growing = false;
  };
  [[nodiscard]] Word allocate(HeapCache &cache, const Request &request);

  /// The size of the live block that starts at `block`.
  [[nodiscard]] std::optional<uint64_t> sizeOf(Word block) const {
    if (!state_.descriptors.owns(block.tag))
      return std::nullopt;
    const Descriptor &descriptor = table_[block.tag];
    const uint64_t end = peek(descriptor.loadEnd);
    if (end < block.value || (labelOf(descriptor) & label::kUseMask) != label::kBlock ||
        peek(descriptor.base) != block.value)
      return std::nullopt;
    return end - block.value;
  }

  /// Run this before a second thread can use the heap.
  void share() { exchanges_.share(); }

  /// Of threads that race to free or resize a block, one gets it.
  [[nodiscard]] std::optional<ClaimedBlock> claim(Word block) {
    const std::optional<uint64_t> size = sizeOf(block);
    if (!size) [[unlikely]]
      return std::nullopt;
    Descriptor &descriptor = table_[block.tag];
    const uint64_t end = block.value + *size;
    if (!exchanges_.replace(descriptor.loadEnd, end, 0)) [[unlikely]]
      return std::nullopt;
    // While this thread was preempted, the descriptor may have been freed, swept and used again.
    const uint64_t base = peek(descriptor.base);
    const uint16_t label = labelOf(descriptor);
    if ((label & label::kUseMask) != label::kBlock) [[unlikely]]
      return std::nullopt;
    poke(descriptor.storeEnd, 0);
    return ClaimedBlock{base, end - base, block.tag, label, mayHoldTags(descriptor)};
  }

  /// The fast path: false, with nothing done, unless the cache has room for the slot.
  [[nodiscard, gnu::always_inline]] bool freeCached(HeapCache &cache, const ClaimedBlock &block) {
    const unsigned sizeClass = block.label - label::kBlock;
    if (sizeClass >= kSizeClasses) [[unlikely]]
      return false;
    HeapCache::Bin &bin = cache.bins[sizeClass];
    if (bin.count == bin.capacity) [[unlikely]]
      return false;
    push(bin, block.base);
    quarantine(block.tag, block.size);
    if (!block.mayHoldTags)
      bin.expectsTags = false;
    else if (block.size <= Shadow::kLongestShortClear)
      bin.expectsTags = shadow_.clearShort(block.base, block.size);
    else
      shadow_.clear(block.base, block.size);
    return true;
  }
  void free(HeapCache &cache, const ClaimedBlock &block);
  /// Frees an exposed block in two steps. In between it keeps its contents, and is off the quota.
  void setAside(const ClaimedBlock &block);
  void finishFreeing(const ClaimedBlock &block);

  /// Gives the block back to the sandbox with a new size, if that fits where it is.
  [[nodiscard]] bool resize(const ClaimedBlock &block, uint64_t size);
  void unclaim(const ClaimedBlock &block) {
    publish(block.tag, block.base, block.size, block.label, block.mayHoldTags);
  }

  /// Zero pages for something other than blocks, or null. `give` clears their shadow.
  [[nodiscard]] Span *takeSpan(uint64_t size, Use use, uint64_t charge, Tag tag);
  void giveSpan(Span &span);
  /// Takes a span off the quota and out of use, until it is given.
  void withholdSpan(Span &span);

  /// Hands an emptied descriptor to the next sweep.
  void quarantine(Tag tag, uint64_t size) {
    poke(table_[tag].tagMask,
         labelled(tagMask_, label::kFreed | std::min<uint64_t>(size, label::kUnknownSize)));
    state_.descriptors.quarantine(tag);
  }

  /// What is at an address of the heap.
  struct Occupant {
    Use use = Use::Free;
    /// Of the slot or span.
    uint64_t base = 0;
    /// As `Span::tag`. A block's may be stale.
    Tag tag = 0;
  };
  [[nodiscard]] std::optional<Occupant> occupantOf(uint64_t address);

  /// For sweeps, snapshots and the pool of descriptors.
  [[nodiscard]] std::unique_lock<SpinLock> lock() { return std::unique_lock(mutex_); }
  [[nodiscard]] State &state() { return state_; }
  [[nodiscard]] bool owns(Tag tag) const { return state_.descriptors.owns(tag); }

private:
  /// Freed blocks that were exposed, oldest first. Their addresses stay out of use for a while, so
  /// that a stale handle finds nothing.
  struct Withheld {
    struct Entry {
      uint64_t address;
      uint64_t weight;
    };
    std::list<Entry> entries;
    uint64_t weight = 0;
    uint64_t limit = 0;
  };

  Word publish(Tag tag, uint64_t base, uint64_t size, uint16_t label, bool mayHoldTags = false) {
    const uint64_t mask = mayHoldTags ? tagMask_ : abi::kNoTagsYet;
    fill(table_[tag], {base, base + size, base + size, labelled(mask, label)});
    return {base, tag};
  }
  void push(HeapCache::Bin &bin, uint64_t base) const {
    bin.slots[bin.count++] = {base, &state_.pages.spanOf(base).entryAt(base)};
  }
  [[nodiscard]] Word allocateLarge(HeapCache &cache, const Request &request);

  // These need the lock.
  [[nodiscard]] bool prepare(HeapCache::Bin &bin, unsigned sizeClass);
  void refill(HeapCache::Bin &bin, unsigned sizeClass);
  [[nodiscard]] Span *newSlots(unsigned sizeClass);
  [[nodiscard]] Span *take(uint64_t size, Use use, uint64_t charge);
  [[nodiscard]] bool extend(Span &span, uint64_t size);
  void refund(Span &span);
  void give(Span &span);
  void reuse(uint64_t address);
  void reuseSlots(std::span<const HeapCache::Slot> slots);
  void withhold(const ClaimedBlock &block);

  Table table_;
  Shadow shadow_;
  uint64_t tagMask_;
  Quota &quota_;
  BiasedExchange exchanges_;
  State state_;
  SpinLock mutex_;
  Withheld withheldSlots_;
  Withheld withheldSpans_;
};

} // namespace cheri
