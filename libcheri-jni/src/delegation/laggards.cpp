// A thread that computes for long notes no epoch, and would keep every revoked delegation from
// dying. But it holds nothing of a sealed delegation, nor of one whose descriptor it has never
// read. Of the rest it holds only bounds, so those are hollowed.
#include <algorithm>
#include <thread>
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
constexpr int64_t kSignalPatience = 50'000'000;

/// Only a service holds a `Delegation`, or an entry of the shared capabilities.
bool isComputing(const Presence &seat) {
  const HostThread *host = peek(seat.host);
  return host != nullptr && host->place == Place::Sandbox && peek(seat.borrowers) == 0;
}

/// Brings `Presence::computingAt` up to `epoch` where it can. A thread that enters a service from
/// then on finds its delegation revoked.
void findComputing(Presence *seats, uint64_t epoch, bool maySignal) {
  if (membarrier::isReady() && membarrier::fenceAllThreads()) {
    for (Presence *each = seats; each != nullptr; each = each->earlier)
      if (isComputing(*each))
        poke(each->computingAt, epoch);
    return;
  }
  if (!maySignal)
    return;
  // Without the fence, each thread has to say so itself, in its signal handler.
  const auto isAwaited = [&](Presence &seat) {
    return seat.occupancy.glance() == Activity::Busy && isComputing(seat) &&
           std::max(peek(seat.epoch), peek(seat.computingAt)) < epoch;
  };
  for (Presence *each = seats; each != nullptr; each = each->earlier)
    if (isAwaited(*each))
      peek(each->host)->interrupt();
  const int64_t deadline = now() + kSignalPatience;
  for (Presence *each = seats; each != nullptr; each = each->earlier)
    while (isAwaited(*each) && now() < deadline)
      std::this_thread::sleep_for(std::chrono::microseconds(20));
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
  findComputing(seats_, epoch_, haste == Haste::Thorough);
  struct Laggard {
    const Presence *seat;
    uint64_t epoch;
    uint64_t computingAt;
  };
  std::vector<Laggard> laggards;
  for (Presence *each = seats_; each != nullptr; each = each->earlier)
    if (each->occupancy.observe() == Activity::Busy)
      laggards.push_back({each, peek(each->epoch), peek(each->computingAt)});

  enum class Held : uint8_t { Nothing, Bounds, Anything };
  const auto heldBy = [&](const Laggard &laggard, const Revoked &revoked) {
    if (laggard.seat == revoked.by || laggard.epoch >= revoked.epoch)
      return Held::Nothing;
    if (laggard.computingAt < revoked.epoch)
      return Held::Anything;
    const Entry &ended = entry(revoked.index);
    Tripwires *tripwires = laggard.seat->tripwires;
    const bool isUnread = tripwires != nullptr && !ended.hasDerived &&
                          ended.serial >= tripwires->lag.firstSerial &&
                          tripwires->stateOf(tags_[revoked.index]) == Tripwires::Watch::Unread;
    return ended.rights.sealed() || isUnread ? Held::Nothing : Held::Bounds;
  };
  revoked_.remove_if([&](Revoked &revoked) {
    Held held = Held::Nothing;
    for (const Laggard &laggard : laggards)
      held = std::max(held, heldBy(laggard, revoked));
    if (held == Held::Nothing) {
      if (std::unique_ptr<Delegation> delegation = bury(revoked.index))
        released.push_back(std::move(delegation));
      return true;
    }
    if (Delegation *delegation = entry(revoked.index).delegation.get();
        delegation != nullptr && held == Held::Bounds && haste == Haste::Thorough &&
        !std::exchange(revoked.isHollow, true))
      delegation->hollow(revoked.wasLeaked);
    return false;
  });
}

} // namespace cheri
