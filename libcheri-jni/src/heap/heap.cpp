#include "heap/heap.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cheri {
namespace {

constexpr uint64_t kBinBytes = 32 << 10;
constexpr uint64_t kShortestFullSpan = 16 << 10;

constexpr Tag linkTo(uint16_t slot) { return Tag{slot} << 1 | 1; }
constexpr bool isLink(Tag entry) { return (entry & 1) != 0; }

uint32_t slotIndex(const Span &span, uint64_t address) {
  return (address - span.base) / slotSizeOf(span.sizeClass);
}

} // namespace

Heap::Heap(const AddressSpace &space, uint64_t start, TagRange tags, Quota &quota)
    : table_(space.table()), shadow_(space.shadow(), space.tagMask()), tagMask_(space.tagMask()),
      quota_(quota), state_{Pages(start, space.start() + space.regionSize() - abi::kRegionMargin,
                                  space.records(), space.recordsEnd(), shadow_),
                            DescriptorPool(table_, space.quarantineMap(), tags)} {
  withheldSlots_.limit = std::min<uint64_t>(quota.limit() / 16, 16 << 20);
  withheldSpans_.limit = space.regionSize() / 8;
}

Word Heap::allocate(HeapCache &cache, const Request &request) {
  if (request.size > quota_.limit() || request.alignment > quota_.limit())
    return {};
  if (request.size >= kSmallestLargeBlock || request.alignment > kPage)
    return allocateLarge(cache, request);
  // Spans start on a page, and the largest slot is a multiple of one.
  unsigned sizeClass = sizeClassOf(request.size);
  while ((slotSizeOf(sizeClass) & (request.alignment - 1)) != 0)
    ++sizeClass;
  if (cache.bins[sizeClass].count == 0) {
    const std::lock_guard guard(mutex_);
    refill(cache.bins[sizeClass], sizeClass);
  }
  const Word block = allocateCached(cache, request.size, sizeClass);
  if (block.value != 0 && request.zeroed)
    std::memset(at(block.value), 0, request.size);
  return block;
}

Word Heap::allocateLarge(HeapCache &cache, const Request &request) {
  const uint64_t alignment = std::max(request.alignment, kPage);
  const uint64_t size = alignUp(request.size + 1, kPage) + alignment - kPage;
  std::unique_lock guard(mutex_);
  const uint64_t roomy = alignUp(size + size / 8, kPage);
  Span *span = request.growing ? take(roomy, Use::Block, roomy) : nullptr;
  if (span == nullptr)
    span = take(size, Use::Block, size);
  if (span == nullptr)
    return {};
  const Tag tag = span->tag = cache.tags.take();
  guard.unlock();
  if (request.zeroed)
    std::memset(at(span->base), 0, span->dirty);
  return publish(tag, alignUp(span->base, alignment), request.size, label::kBlock | kLargeClass);
}

void Heap::free(HeapCache &cache, const ClaimedBlock &block) {
  quarantine(block.tag, block.size);
  if (block.mayHoldTags)
    shadow_.clear(block.base, block.size);
  const std::lock_guard guard(mutex_);
  if ((block.label & label::kExposed) != 0) {
    withhold(block);
    return;
  }
  const unsigned sizeClass = block.sizeClass();
  if (sizeClass == kLargeClass || !prepare(cache.bins[sizeClass], sizeClass)) {
    reuse(block.base);
    return;
  }
  HeapCache::Bin &bin = cache.bins[sizeClass];
  if (bin.count == bin.capacity) {
    // The older half goes: the newer is more likely to be in the processor's cache.
    const uint32_t half = bin.capacity / 2;
    reuseSlots({bin.slots, half});
    std::copy(bin.slots + half, bin.slots + bin.count, bin.slots);
    bin.count -= half;
  }
  push(bin, block.base);
}

void Heap::setAside(const ClaimedBlock &block) {
  if (block.mayHoldTags)
    shadow_.clear(block.base, block.size);
  if (block.sizeClass() == kLargeClass)
    withholdSpan(state_.pages.spanOf(block.base));
  else
    quota_.refund(slotSizeOf(block.sizeClass()));
  quarantine(block.tag, block.size);
}

void Heap::finishFreeing(const ClaimedBlock &block) {
  const std::lock_guard guard(mutex_);
  // A slot is charged as part of its span.
  if (block.sizeClass() != kLargeClass)
    quota_.overdraw(slotSizeOf(block.sizeClass()));
  withhold(block);
}

bool Heap::resize(const ClaimedBlock &block, uint64_t size) {
  bool fits = false;
  if (block.sizeClass() != kLargeClass) {
    const uint64_t room = slotSizeOf(block.sizeClass());
    fits = size < room && size + 16 >= room / 2;
  } else if (size <= quota_.limit()) {
    const std::lock_guard guard(mutex_);
    Span &span = state_.pages.spanOf(block.base);
    const uint64_t needed = alignUp(block.base + size + 1 - span.base, kPage);
    fits = needed <= span.size ? needed > span.size / 2 : extend(span, needed);
  }
  if (!fits)
    return false;
  if (size < block.size && block.mayHoldTags) {
    const uint64_t kept = alignUp(size, 8);
    shadow_.clear(block.base + kept, std::max(block.size, kept) - kept);
  }
  publish(block.tag, block.base, size, block.label, block.mayHoldTags);
  return true;
}

Span *Heap::takeSpan(uint64_t size, Use use, uint64_t charge, Tag tag) {
  const std::lock_guard guard(mutex_);
  Span *span = take(size, use, charge);
  if (span != nullptr) {
    span->tag = tag;
    discard(span->base, span->dirty);
  }
  return span;
}

void Heap::giveSpan(Span &span) {
  shadow_.clear(span.base, span.size);
  const std::lock_guard guard(mutex_);
  give(span);
}

void Heap::withholdSpan(Span &span) {
  const std::lock_guard guard(mutex_);
  refund(span);
  span.use = Use::Withheld;
}

std::optional<Heap::Occupant> Heap::occupantOf(uint64_t address) {
  const std::lock_guard guard(mutex_);
  if (address < state_.pages.start() || address >= state_.pages.top())
    return std::nullopt;
  const Span *span = state_.pages.find(address);
  if (span == nullptr)
    return Occupant{};
  if (span->use != Use::Slots)
    return Occupant{span->use, span->base, span->tag};
  const uint32_t index = slotIndex(*span, address);
  if (index >= span->fresh)
    return std::nullopt;
  const Tag tag = peek(span->tags[index]);
  return Occupant{Use::Slots, span->base + uint64_t{index} * slotSizeOf(span->sizeClass),
                  isLink(tag) ? 0 : tag};
}

bool Heap::prepare(HeapCache::Bin &bin, unsigned sizeClass) {
  if (bin.slots != nullptr)
    return true;
  const uint32_t capacity = std::clamp<uint32_t>(kBinBytes / slotSizeOf(sizeClass), 4, 64);
  bin.slots = static_cast<HeapCache::Slot *>(state_.pages.newRecord(capacity * sizeof(*bin.slots)));
  bin.capacity = bin.slots != nullptr ? capacity : 0;
  return bin.slots != nullptr;
}

void Heap::refill(HeapCache::Bin &bin, unsigned sizeClass) {
  // A class's first blocks come a few at a time: a short call may want no more.
  const bool first = bin.slots == nullptr;
  if (!prepare(bin, sizeClass))
    return;
  SpanList &partial = state_.partial[sizeClass];
  Span *span = partial.first() != nullptr ? partial.first() : newSlots(sizeClass);
  if (span == nullptr)
    return;
  const uint32_t count =
      std::min<uint32_t>(first ? 2 : bin.capacity / 2, span->capacity - span->used);
  const uint32_t freed = std::min<uint32_t>(count, span->fresh - span->used);
  // The bin is a stack, so filling it backwards gives out fresh slots in the order of addresses.
  auto add = [next = bin.slots + count, base = span->base, tags = span->tags,
              size = uint64_t{slotSizeOf(sizeClass)}](uint32_t index) mutable {
    poke(tags[index], 0);
    *--next = {base + index * size, &tags[index]};
  };
  uint32_t firstFree = span->firstFree;
  for (uint32_t i = 0; i < freed; ++i)
    add(std::exchange(firstFree, peek(span->tags[firstFree]) >> 1));
  for (uint32_t i = 0, fresh = span->fresh; i < count - freed; ++i)
    add(fresh + i);
  span->firstFree = firstFree;
  span->fresh += count - freed;
  span->used += count;
  bin.count = count;
  if (span->used == span->capacity)
    partial.remove(*span);
}

Span *Heap::newSlots(unsigned sizeClass) {
  const uint64_t slot = slotSizeOf(sizeClass);
  const bool full = std::exchange(state_.seasoned[sizeClass], true);
  const uint64_t size = alignUp(full ? std::max(8 * slot, kShortestFullSpan) : slot, kPage);
  const uint64_t capacity = size / slot;
  Span *span = take(size, Use::Slots, size + capacity * sizeof(Descriptor));
  if (span == nullptr)
    return nullptr;
  span->tags = static_cast<Tag *>(state_.pages.newRecord(capacity * sizeof(Tag)));
  if (span->tags == nullptr) {
    give(*span);
    return nullptr;
  }
  span->sizeClass = sizeClass;
  span->capacity = capacity;
  span->reciprocal = ((uint64_t{1} << 32) + slot - 1) / slot;
  state_.partial[sizeClass].push(*span);
  return span;
}

Span *Heap::take(uint64_t size, Use use, uint64_t charge) {
  if (!quota_.charge(charge))
    return nullptr;
  Span *span = state_.pages.take(size, use);
  if (span == nullptr) {
    quota_.refund(charge);
    return nullptr;
  }
  span->charged = charge;
  state_.charged += charge;
  return span;
}

bool Heap::extend(Span &span, uint64_t size) {
  const uint64_t more = size - span.size;
  if (!quota_.charge(more))
    return false;
  if (!state_.pages.extend(span, size)) {
    quota_.refund(more);
    return false;
  }
  span.charged += more;
  state_.charged += more;
  return true;
}

void Heap::refund(Span &span) {
  state_.charged -= span.charged;
  quota_.refund(std::exchange(span.charged, 0));
}

void Heap::give(Span &span) {
  refund(span);
  state_.pages.give(span);
}

void Heap::reuse(uint64_t address) {
  Span &span = state_.pages.spanOf(address);
  if (span.use == Use::Slots)
    reuseSlots(std::array{HeapCache::Slot{address, &span.entryAt(address)}});
  else
    give(span);
}

void Heap::reuseSlots(std::span<const HeapCache::Slot> slots) {
  for (auto slot = slots.begin(); slot != slots.end();) {
    Span &span = state_.pages.spanOf(slot->base);
    SpanList &partial = state_.partial[span.sizeClass];
    if (span.used == span.capacity)
      partial.push(span);
    // Neighbours tend to be freed together.
    const uint64_t base = span.base, size = span.size;
    const Tag *tags = span.tags;
    uint16_t firstFree = span.firstFree, used = span.used;
    for (; slot != slots.end() && slot->base - base < size; ++slot, --used)
      poke(*slot->entry, linkTo(std::exchange(firstFree, slot->entry - tags)));
    span.firstFree = firstFree;
    span.used = used;
    if (used == 0) {
      partial.remove(span);
      state_.pages.deleteRecord(span.tags, span.capacity * sizeof(Tag));
      give(span);
    }
  }
}

void Heap::withhold(const ClaimedBlock &block) {
  Span &span = state_.pages.spanOf(block.base);
  const bool large = span.use != Use::Slots;
  Withheld &withheld = large ? withheldSpans_ : withheldSlots_;
  // The least weight bounds the length of the list.
  const uint64_t weight = large ? span.size : std::max<uint64_t>(slotSizeOf(span.sizeClass), 256);
  withheld.entries.push_back({block.base, weight});
  withheld.weight += weight;
  if (large) {
    refund(span);
    span.use = Use::Withheld;
    discard(span.base, span.size);
  }
  for (; withheld.weight > withheld.limit && withheld.entries.size() > 1;
       withheld.entries.pop_front()) {
    withheld.weight -= withheld.entries.front().weight;
    reuse(withheld.entries.front().address);
  }
}

} // namespace cheri
