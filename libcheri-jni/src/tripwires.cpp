#include "tripwires.h"

#include <algorithm>
#include <mutex>

#include "cheri/sandbox.h"
#include "membarrier.h"

namespace cheri {
namespace {

/// A part that differs from its surroundings splits one mapping into three.
constexpr uint64_t kMappingsPerPart = 2;

} // namespace

Tripwires::Tripwires(Reservation &reservation, Table view, uint32_t ownZone,
                     std::atomic<uint32_t> &pinReaders)
    : reservation_(reservation), view_(view), ownZone_(ownZone), pinReaders_(pinReaders) {
  if (!reservation.share().take(kMappingsPerPart + 1) ||
      !std::ranges::all_of(othersPins(), [&](TagRange tags) { return hide(view, tags); }))
    throw Exhausted("there are no mappings left for another thread: raise vm.max_map_count");
  // Without the fence, each owner has to look for itself.
  if (!membarrier::isReady())
    ++pinReaders;
}

std::array<TagRange, 2> Tripwires::othersPins() const {
  const TagRange all = reservation_.pinTags();
  const TagRange own = reservation_.pinTags(ownZone_);
  return {TagRange{all.first, own.first}, TagRange{own.end, all.end}};
}

bool Tripwires::trip(uint64_t address) {
  const uint64_t offset = address - addressOf(&view_[0]);
  if (offset >= reservation_.pinTags().end || offset < reservation_.grantTags().first)
    return false;
  const std::lock_guard guard(lock_);
  return reservation_.pinTags().contains(offset) ? showPins(offset) : showGrants(offset);
}

bool Tripwires::showPins(Tag tag) {
  const uint32_t zone = reservation_.pinTags().indexOf(tag) / Reservation::kPinsPerZone;
  ++pinReaders_;
  // Either the owner now sees the count, or this thread will see what it has revoked.
  std::ignore = membarrier::fenceAllThreads();
  if (reservation_.share().take(kMappingsPerPart)) {
    zonesRead_[zone] = true;
    return reservation_.show(view_, reservation_.pinTags(zone));
  }
  seesAllPins_ = true;
  return std::ranges::all_of(othersPins(),
                             [&](TagRange tags) { return reservation_.show(view_, tags); });
}

bool Tripwires::hasReadPins(uint32_t zone) {
  const std::lock_guard guard(lock_);
  return seesAllPins_ || zonesRead_[zone];
}

void Tripwires::hidePins(uint32_t zone) {
  const std::lock_guard guard(lock_);
  if (seesAllPins_ || !zonesRead_[zone] || !hide(view_, reservation_.pinTags(zone)))
    return;
  zonesRead_[zone] = false;
  reservation_.share().giveBack(kMappingsPerPart);
  --pinReaders_;
}

void Tripwires::watchGrants() {
  const std::lock_guard guard(lock_);
  if (watchesGrants_ || !reservation_.share().take((kMostOpenPages + 1) * kMappingsPerPart))
    return;
  openPageCount_ = 0;
  watchesGrants_ = hide(view_, reservation_.grantTags());
  if (!watchesGrants_)
    reservation_.share().giveBack((kMostOpenPages + 1) * kMappingsPerPart);
}

void Tripwires::stopWatchingGrants() {
  const std::lock_guard guard(lock_);
  std::ignore = showAllGrants();
}

bool Tripwires::showGrants(Tag tag) {
  if (!watchesGrants_ || openPageCount_ == kMostOpenPages)
    return showAllGrants();
  const Tag page = openPages_[openPageCount_++] = alignDown(tag, kPage);
  return reservation_.show(view_, {page, static_cast<Tag>(page + kPage)});
}

bool Tripwires::showAllGrants() {
  if (watchesGrants_ && reservation_.show(view_, reservation_.grantTags())) {
    watchesGrants_ = false;
    reservation_.share().giveBack((kMostOpenPages + 1) * kMappingsPerPart);
  }
  return !watchesGrants_;
}

Tripwires::Grant Tripwires::stateOf(Tag grant) {
  const std::lock_guard guard(lock_);
  if (!watchesGrants_)
    return Grant::Unwatched;
  return std::ranges::count(std::span(openPages_).first(openPageCount_), alignDown(grant, kPage))
             ? Grant::MaybeRead
             : Grant::Unread;
}

} // namespace cheri
