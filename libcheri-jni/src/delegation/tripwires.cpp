#include "delegation/tripwires.h"

#include <algorithm>
#include <mutex>

#include "cheri/membarrier.h"
#include "cheri/sandbox.h"

namespace cheri {
namespace {

/// A part that differs from its surroundings splits one mapping into three.
constexpr uint64_t kMappingsPerPart = 2;

} // namespace

Tripwires::Tripwires(AddressSpace &space, Table view, uint32_t ownZone,
                     std::atomic<uint32_t> &pinReaders)
    : space_(space), view_(view), ownZone_(ownZone), pinReaders_(pinReaders) {
  if (!space.share().take(kMappingsPerPart + 1) ||
      !std::ranges::all_of(othersPins(), [&](TagRange tags) { return hide(view, tags); }))
    throw Exhausted("there are no mappings left for another thread: raise vm.max_map_count");
  // Without the fence, each owner has to look for itself.
  if (!membarrier::isReady())
    ++pinReaders;
}

std::array<TagRange, 2> Tripwires::othersPins() const {
  const TagRange all = space_.pinTags();
  const TagRange own = space_.pinTags(ownZone_);
  return {TagRange{all.first, own.first}, TagRange{own.end, all.end}};
}

bool Tripwires::trip(uint64_t address) {
  const uint64_t offset = address - addressOf(&view_[0]);
  if (offset >= space_.pinTags().end || offset < space_.sharedTags().first)
    return false;
  const std::lock_guard guard(lock_);
  return space_.pinTags().contains(offset) ? showPins(offset) : showShared(offset);
}

bool Tripwires::showPins(Tag tag) {
  const uint32_t zone = space_.pinTags().indexOf(tag) / AddressSpace::kPinsPerZone;
  ++pinReaders_;
  // Either the owner now sees the count, or this thread will see what it has revoked.
  std::ignore = membarrier::fenceAllThreads();
  if (space_.share().take(kMappingsPerPart)) {
    zonesRead_[zone] = true;
    return space_.show(view_, space_.pinTags(zone));
  }
  seesAllPins_ = true;
  return std::ranges::all_of(othersPins(), [&](TagRange tags) { return space_.show(view_, tags); });
}

bool Tripwires::hasReadPins(uint32_t zone) {
  const std::lock_guard guard(lock_);
  return seesAllPins_ || zonesRead_[zone];
}

void Tripwires::hidePins(uint32_t zone) {
  const std::lock_guard guard(lock_);
  if (seesAllPins_ || !zonesRead_[zone] || !hide(view_, space_.pinTags(zone)))
    return;
  zonesRead_[zone] = false;
  space_.share().giveBack(kMappingsPerPart);
  --pinReaders_;
}

void Tripwires::hideAllPins() {
  if (pinReaders_ == 0)
    return;
  std::unique_lock lock(lock_);
  std::bitset read = zonesRead_;
  lock.unlock();
  for (uint32_t zone = 0; read.any(); read.reset(zone++))
    if (read[zone])
      hidePins(zone);
}

void Tripwires::watchShared() {
  const std::lock_guard guard(lock_);
  if (watchesShared_ || !space_.share().take((kMostOpenPages + 1) * kMappingsPerPart))
    return;
  openPageCount_ = 0;
  watchesShared_ = hide(view_, space_.sharedTags());
  if (!watchesShared_)
    space_.share().giveBack((kMostOpenPages + 1) * kMappingsPerPart);
}

void Tripwires::stopWatchingShared() {
  const std::lock_guard guard(lock_);
  std::ignore = showAllShared();
}

bool Tripwires::showShared(Tag tag) {
  if (!watchesShared_ || openPageCount_ == kMostOpenPages)
    return showAllShared();
  const Tag page = openPages_[openPageCount_++] = alignDown(tag, kPage);
  return space_.show(view_, {page, static_cast<Tag>(page + kPage)});
}

bool Tripwires::showAllShared() {
  if (watchesShared_ && space_.show(view_, space_.sharedTags())) {
    watchesShared_ = false;
    space_.share().giveBack((kMostOpenPages + 1) * kMappingsPerPart);
  }
  return !watchesShared_;
}

Tripwires::Watch Tripwires::stateOf(Tag tag) {
  const std::lock_guard guard(lock_);
  if (!watchesShared_)
    return Watch::Unwatched;
  return std::ranges::count(std::span(openPages_).first(openPageCount_), alignDown(tag, kPage))
             ? Watch::MaybeRead
             : Watch::Unread;
}

} // namespace cheri
