#include "delegation/shared_capabilities.h"

#include <algorithm>
#include <ranges>

#include "cheri/format.h"

namespace cheri {
namespace {

/// A sealed address is the prefix, a generation, the entry's index and three zero bits.
constexpr unsigned kIndexShift = 3;
constexpr unsigned kGenerationShift = 24;
constexpr uint32_t kIndices = 1 << (kGenerationShift - kIndexShift);
static_assert(AddressSpace::kSharedCapabilities <= kIndices);

uint32_t indexIn(uint64_t address) { return (address >> kIndexShift) % kIndices; }
bool isSealedAddress(uint64_t address) { return address >> kSealPrefixShift == kSharedSealPrefix; }

uint32_t firstGeneration() {
  // Steps of the golden ratio keep any few sandboxes far apart.
  static std::atomic<uint32_t> last = 0;
  return last += 0x9e3779b9;
}

} // namespace

SharedCapabilities::SharedCapabilities(const AddressSpace &space, Quota &quota)
    : table_(space.table()), tags_(space.sharedTags()), space_(space), quota_(quota),
      firstGeneration_(firstGeneration()), generation_(firstGeneration_) {}

bool SharedCapabilities::isForeign(uint64_t address) const {
  const auto generation = static_cast<uint32_t>(address >> kGenerationShift);
  return isSealedAddress(address) &&
         generation - firstGeneration_ - 1 >= peek(generation_) - firstGeneration_;
}

Tag SharedCapabilities::findSealed(uint64_t address) const {
  if (!isSealedAddress(address))
    return 0;
  const Tag tag = tags_[indexIn(address)];
  const Entry *found = live(tag);
  return found != nullptr && found->rights.sealedAt == address ? tag : kRevokedMarker;
}

Word SharedCapabilities::delegate(const Presence &by, const Rights &rights, const char *what,
                                  std::unique_ptr<Delegation> delegation) {
  const std::lock_guard guard(mutex_);
  if (by.tripwires != nullptr)
    watchLaggards(by, rights.end - rights.base);
  const uint32_t index = takeUnread();
  Entry &added = entry(index);
  added.indexed = {rights.base, rights.end, tags_[index]};
  byAddress_.add(added.indexed);
  added.rights = rights;
  added.what = what;
  added.delegation = std::move(delegation);
  poke(lowest_, std::min(lowest_, rights.base));
  poke(highest_, std::max(highest_, rights.end));
  return {rights.base, publish(index)};
}

Word SharedCapabilities::seal(SealType type, std::unique_ptr<Delegation> delegation,
                              Lifetime lifetime) {
  const std::lock_guard guard(mutex_);
  const uint32_t index = take();
  poke(generation_, generation_ + 1);
  const uint64_t address = kSharedSealPrefix << kSealPrefixShift |
                           uint64_t{generation_} << kGenerationShift | index << kIndexShift;
  Entry &added = entry(index);
  added.rights = Rights::sealedAs(objectTypeOf(type), address);
  added.delegation = std::move(delegation);
  added.lifetime = lifetime;
  return {address, publish(index)};
}

Tag SharedCapabilities::derive(const Rights &rights) {
  const std::lock_guard guard(mutex_);
  if (const auto found = derived_.find(rights); found != derived_.end())
    return tags_[found->second];
  if (tags_.contains(rights.root) && live(rights.root) == nullptr)
    return kRevokedMarker;
  if (tags_.contains(rights.root))
    entry(tags_.indexOf(rights.root)).hasDerived = true;
  const uint32_t index = take();
  entry(index).rights = rights;
  derived_.emplace(rights, index);
  poke(derivedCount_, derived_.size());
  return publish(index);
}

uint32_t SharedCapabilities::take() {
  uint32_t index = firstFree_;
  if (index != abi::kNone) {
    poke(firstFree_, entry(index).next);
  } else {
    if (size_ == tags_.size())
      throw Exhausted(cheri::format("a sandbox cannot hold more than {} references, IDs, copies, "
                                    "buffers and derived capabilities: release some",
                                    size_));
    if (!quota_.charge(sizeof(Entry) + sizeof(Descriptor)))
      throw Exhausted("the sandbox has no memory left for another reference, copy, buffer or "
                      "derived capability: release some, or raise its memory limit");
    index = size_;
    if (const uint32_t position = index + kFirstChunk; std::has_single_bit(position))
      chunks_[std::bit_width(position) - std::bit_width(kFirstChunk)] =
          std::vector<Entry>(std::min(position, tags_.size() - index));
    poke(size_, index + 1);
  }
  Entry &taken = entry(index);
  taken.what = nullptr;
  taken.lifetime = Lifetime::WhileHeld;
  taken.exposed = taken.inSnapshot = taken.hasDerived = false;
  taken.serial = serial_++;
  return index;
}

Tag SharedCapabilities::publish(uint32_t index) {
  Entry &added = entry(index);
  if (!added.rights.sealed())
    fill(table_[tags_[index]], added.rights.descriptor(space_.tagMaskAt(added.rights.base)));
  else if (added.lifetime == Lifetime::WhileHeld)
    // Its entry may be used again while a thread that has read this base is still running.
    poke(table_[tags_[index]].base, kNowhere);
  if (added.lifetime == Lifetime::WhileHeld)
    poke(collectable_, collectable_ + 1);
  added.state.store(State::Live, std::memory_order_release);
  return tags_[index];
}

bool SharedCapabilities::revoke(Tag tag, const Presence *by, std::optional<uint64_t> base) {
  std::unique_ptr<Delegation> released;
  const std::lock_guard guard(mutex_);
  if (const Entry *found = live(tag); found == nullptr || (base && *base != found->rights.base))
    return false;
  if (derivedCount_ != 0)
    endDerived({tag, tag + kTagStride});
  const Revoked revoked = end(tags_.indexOf(tag), by);
  if (unheld(revoked))
    released = bury(revoked.index);
  else
    defer(revoked);
  return true;
}

void SharedCapabilities::revokeDerived(TagRange roots) {
  const std::lock_guard guard(mutex_);
  endDerived(roots);
}

void SharedCapabilities::endDerived(TagRange roots) {
  for (auto next = derived_.lower_bound({.root = roots.first});
       next != derived_.end() && next->first.root < roots.end;) {
    const uint32_t index = next->second;
    ++next;
    defer(end(index, nullptr));
  }
}

SharedCapabilities::Revoked SharedCapabilities::end(uint32_t index, const Presence *by) {
  Entry &ended = entry(index);
  ended.state.store(State::Revoked, std::memory_order_release);
  Descriptor &descriptor = table_[tags_[index]];
  empty(descriptor);
  // A stale tag may race with the entry's next use, and must not pair these with its ends.
  poke(descriptor.base, kNowhere);
  poke(descriptor.tagMask, 0);
  if (ended.what != nullptr)
    byAddress_.remove(ended.indexed);
  if (ended.derived()) {
    derived_.erase(ended.rights);
    poke(derivedCount_, derived_.size());
  } else if (ended.exposed && ended.what != nullptr) {
    const auto [first, last] = exposedMemory_.equal_range(ended.rights.base);
    exposedMemory_.erase(
        std::find_if(first, last, [index](const auto &each) { return each.second == index; }));
  }
  if (ended.lifetime == Lifetime::WhileHeld && !ended.exposed)
    poke(collectable_, collectable_ - 1);
  snapshotBroken_ |= ended.inSnapshot;
  // This is also the fence between emptying the descriptor and looking at the threads.
  return {++epoch_, by, index};
}

void SharedCapabilities::defer(const Revoked &revoked) {
  revoked_.push_back(revoked);
  poke(revokedCount_, revoked_.size());
}

bool SharedCapabilities::unheld(const Revoked &revoked) const {
  for (Presence *seat = seats_; seat != nullptr; seat = seat->earlier)
    if (seat != revoked.by && seat->occupancy.observe() == Activity::Busy &&
        peek(seat->epoch) < revoked.epoch)
      return false;
  return true;
}

std::unique_ptr<Delegation> SharedCapabilities::bury(uint32_t index) {
  Entry &dead = entry(index);
  dead.state.store(State::Dead, std::memory_order_relaxed);
  dead.next = std::exchange(firstDead_, index);
  poke(deadCount_, deadCount_ + 1);
  return std::move(dead.delegation);
}

void SharedCapabilities::collect(Haste haste) {
  Released released;
  const std::lock_guard guard(mutex_);
  for (; !revoked_.empty() && unheld(revoked_.front()); revoked_.pop_front())
    if (std::unique_ptr<Delegation> delegation = bury(revoked_.front().index))
      released.push_back(std::move(delegation));
  if (!revoked_.empty())
    collectPastLaggards(haste, released);
  poke(revokedCount_, revoked_.size());
}

uint64_t SharedCapabilities::startEpoch() {
  const std::lock_guard guard(mutex_);
  return ++epoch_;
}

SharedCapabilities::Status SharedCapabilities::statusOf(Word memory) {
  const std::lock_guard guard(mutex_);
  const Entry *found = live(memory.tag);
  if (found == nullptr || found->rights.base != memory.value)
    return Status::Ended;
  return found->exposed ? Status::Exposed : Status::Live;
}

void SharedCapabilities::moveTo(Table table) {
  const std::lock_guard guard(mutex_);
  table_ = table;
}

bool SharedCapabilities::delegates(uint64_t address) const {
  for (uint32_t index = 0; index < peek(size_); ++index)
    if (reaches(table_[tags_[index]], address))
      return true;
  return false;
}

void SharedCapabilities::expose(Word word) {
  const bool sealed = isSealedAddress(word.value);
  if (!sealed && (word.value < peek(lowest_) || word.value > peek(highest_)))
    return;
  const std::lock_guard guard(mutex_);
  const auto named = [&](Tag tag) {
    const Entry *found = live(tag);
    return found != nullptr && !found->derived() &&
           covers(found->rights.base, found->rights.end, word.value, 0);
  };
  const Tag tag = sealed            ? tags_[indexIn(word.value)]
                  : named(word.tag) ? word.tag
                                    : byAddress_.find(word.value);
  if (!named(tag))
    return;
  Entry &found = entry(tags_.indexOf(tag));
  if (found.exposed)
    return;
  if (!sealed)
    exposedMemory_.emplace(found.rights.base, tags_.indexOf(tag));
  found.exposed = true;
  if (found.lifetime == Lifetime::WhileHeld)
    poke(collectable_, collectable_ - 1);
}

Tag SharedCapabilities::findExposed(uint64_t address) {
  if (isSealedAddress(address)) {
    const std::lock_guard guard(mutex_);
    const Tag tag = tags_[indexIn(address)];
    const Entry *found = live(tag);
    if (found == nullptr || found->rights.base != address)
      return kRevokedMarker;
    return found->exposed ? tag : 0;
  }
  if (address < peek(lowest_) || address > peek(highest_))
    return 0;
  const std::lock_guard guard(mutex_);
  // Delegations overlap when they are slices of one buffer, so the nearest may be too short.
  constexpr size_t kMostOverlaps = 16;
  const std::ranges::subrange below(exposedMemory_.begin(), exposedMemory_.upper_bound(address));
  for (const auto &[base, index] : below | std::views::reverse | std::views::take(kMostOverlaps))
    if (address <= entry(index).rights.end)
      return tags_[index];
  return 0;
}

const char *SharedCapabilities::nameOf(Tag tag) {
  const std::lock_guard guard(mutex_);
  return tags_.indexOf(tag) < size_ ? entry(tags_.indexOf(tag)).what : nullptr;
}

void SharedCapabilities::snapshot() {
  const std::lock_guard guard(mutex_);
  for (uint32_t index = 0; index < size_; ++index)
    entry(index).inSnapshot = true;
  snapshotBroken_ = false;
}

bool SharedCapabilities::reset() {
  {
    const std::lock_guard guard(mutex_);
    if (snapshotBroken_)
      return false;
    if (std::exchange(serialAtReset_, serial_) == serial_)
      return true;
    for (uint32_t index = 0; index < size_; ++index) {
      const Entry &found = entry(index);
      if (found.state == State::Live && !found.inSnapshot && found.lifetime != Lifetime::Permanent)
        defer(end(index, nullptr));
    }
  }
  if (anyRevoked())
    collect();
  // The snapshot may hold a stale tag, but the reset has dropped all later ones, as a sweep would.
  const std::lock_guard guard(mutex_);
  for (uint32_t index = firstDead_; index != abi::kNone; index = entry(index).next)
    entry(index).marked = entry(index).inSnapshot;
  finishSweep();
  return true;
}

void SharedCapabilities::destroyAll() {
  for (uint32_t index = 0; index < size_; ++index)
    entry(index).delegation.reset();
}

void SharedCapabilities::mark(Tag tag) {
  if (!tags_.contains(tag) || tags_.indexOf(tag) >= size_)
    return;
  Entry &found = entry(tags_.indexOf(tag));
  found.marked = true;
  if (found.state == State::Live)
    mark(found.rights.root);
}

uint64_t SharedCapabilities::revokeUnmarked(bool derivedOnly) {
  uint64_t leaks = 0;
  for (uint32_t index = 0; index < size_; ++index) {
    const Entry &found = entry(index);
    if (found.state != State::Live || found.marked || found.exposed || found.inSnapshot ||
        found.lifetime == Lifetime::Permanent || (derivedOnly && !found.derived()))
      continue;
    leaks += found.derived() ? 0 : 1;
    // A derived capability in the snapshot is not marked, and must not outlive its root.
    endDerived({tags_[index], tags_[index + 1]});
    Revoked leaked = end(index, nullptr);
    leaked.wasLeaked = true;
    defer(leaked);
  }
  return leaks;
}

void SharedCapabilities::clearMarks() {
  for (uint32_t index = 0; index < size_; ++index)
    entry(index).marked = false;
}

void SharedCapabilities::finishSweep() {
  firstDead_ = abi::kNone;
  uint32_t deadCount = 0;
  uint32_t firstFree = abi::kNone;
  for (uint32_t index = size_; index-- > 0;) {
    Entry &found = entry(index);
    const State state = found.state.load(std::memory_order_relaxed);
    if (std::exchange(found.marked, false) && state == State::Dead) {
      found.next = std::exchange(firstDead_, index);
      ++deadCount;
    } else if (state == State::Dead || state == State::Free) {
      found.state.store(State::Free, std::memory_order_relaxed);
      found.next = std::exchange(firstFree, index);
    }
  }
  poke(deadCount_, deadCount);
  poke(skippedCount_, 0);
  poke(firstFree_, firstFree);
}

} // namespace cheri
