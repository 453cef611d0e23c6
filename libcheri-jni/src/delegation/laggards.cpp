// A thread that computes for long notes no epoch, and would keep every revoked delegation from
// dying. But it holds nothing of a sealed delegation, nor of one whose descriptor it has never
// read.
#include <algorithm>
#include <vector>

#include "cheri/membarrier.h"
#include "delegation/shared_capabilities.h"

namespace cheri {
namespace {

constexpr uint64_t kBytesBetweenLooks = 64 << 10;
constexpr uint64_t kLeastBytesPerDelegation = 256;

// In nanoseconds. A watch costs some tens of microseconds, so a thread whose calls are short gets
// one only once a call has lasted `kWatchPatience`.
constexpr int64_t kWatchPatience = 8'000'000;
constexpr int64_t kLongWatch = 100'000'000;
constexpr int64_t kTimeBetweenSearches = 1'000'000;
constexpr int64_t kTimePerRevoked = 1'000;

/// Only a service holds a `Delegation`, or an entry of the shared capabilities.
bool isComputing(const Presence &seat) {
  const HostThread *host = peek(seat.host);
  return host != nullptr && host->place == Place::Sandbox && peek(seat.borrowers) == 0;
}

} // namespace

void SharedCapabilities::watchLaggards(const Presence &by, uint64_t bytes) {
  unwatchedBytes_ += kLeastBytesPerDelegation + bytes;
  if (unwatchedBytes_ < kBytesBetweenLooks)
    return;
  unwatchedBytes_ = 0;
  anyWatched_ = false;
  const int64_t time = now();
  for (Presence *each = seats_; each != nullptr; each = each->earlier) {
    Tripwires *tripwires = each->tripwires;
    if (tripwires == nullptr)
      continue;
    const auto isWatched = [&] {
      return tripwires->stateOf(tags_.first) != Tripwires::Watch::Unwatched;
    };
    Tripwires::Lag &lag = tripwires->lag;
    const uint64_t progress = peek(each->visitsEnded) + peek(each->resumptions);
    const bool isBusy = each != &by && each->occupancy.glance() == Activity::Busy;
    if (!isBusy || progress != lag.progress) {
      if (isWatched() && time - lag.since > kLongWatch)
        lag.patience = 0;
      tripwires->stopWatchingShared();
      lag.progress = progress;
      lag.since = time;
    }
    if (isBusy && !isWatched() && time - lag.since >= lag.patience) {
      tripwires->watchShared();
      lag = {progress, time, kWatchPatience, serial_};
    }
    anyWatched_ |= isWatched();
  }
}

uint32_t SharedCapabilities::takeUnread() {
  const auto isRead = [&](uint32_t index) {
    for (Presence *each = seats_; each != nullptr; each = each->earlier)
      if (Tripwires *tripwires = each->tripwires;
          tripwires != nullptr && tripwires->stateOf(tags_[index]) == Tripwires::Watch::MaybeRead)
        return true;
    return false;
  };
  uint32_t index = take();
  for (; anyWatched_ && !isFull() && isRead(index); index = take()) {
    std::ignore = bury(index);
    poke(skippedCount_, skippedCount_ + 1);
  }
  return index;
}

void SharedCapabilities::collectPastLaggards(Haste haste, Released &released) {
  const int64_t time = now();
  if (haste == Haste::Hurried && time < nextSearch_)
    return;
  nextSearch_ = time + kTimeBetweenSearches + kTimePerRevoked * int64_t{revokedCount_};
  // A thread that enters a service from here on finds its delegation revoked.
  if (!membarrier::isReady() || !membarrier::fenceAllThreads())
    return;
  struct Laggard {
    const Presence *seat;
    uint64_t epoch;
    bool isComputing;
  };
  std::vector<Laggard> laggards;
  for (Presence *each = seats_; each != nullptr; each = each->earlier)
    if (each->occupancy.observe() == Activity::Busy)
      laggards.push_back({each, peek(each->epoch), isComputing(*each)});

  revoked_.remove_if([&](const Revoked &revoked) {
    const Entry &ended = entry(revoked.index);
    const auto mayHold = [&](const Laggard &laggard) {
      if (laggard.seat == revoked.by || laggard.epoch >= revoked.epoch)
        return false;
      if (!laggard.isComputing)
        return true;
      Tripwires *tripwires = laggard.seat->tripwires;
      return !ended.rights.sealed() &&
             (tripwires == nullptr || ended.hasDerived ||
              ended.serial < tripwires->lag.firstSerial ||
              tripwires->stateOf(tags_[revoked.index]) != Tripwires::Watch::Unread);
    };
    if (std::ranges::any_of(laggards, mayHold))
      return false;
    if (std::unique_ptr<Delegation> delegation = bury(revoked.index))
      released.push_back(std::move(delegation));
    return true;
  });
}

} // namespace cheri
