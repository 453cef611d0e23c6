// A thread that computes for long notes no epoch, and would keep every revoked grant from dying.
// But it holds nothing of a sealed grant, nor of one whose descriptor it has never read.
#include <algorithm>
#include <vector>

#include "grants.h"
#include "membarrier.h"
#include "thread_state.h"

namespace cheri {
namespace {

constexpr uint64_t kBytesBetweenLooks = 64 << 10;
constexpr uint64_t kLeastBytesPerGrant = 256;

// In nanoseconds. A watch costs some tens of microseconds, so a thread whose calls are short gets
// one only once a call has lasted `kWatchPatience`.
constexpr int64_t kWatchPatience = 8'000'000;
constexpr int64_t kLongWatch = 100'000'000;
constexpr int64_t kTimeBetweenSearches = 1'000'000;
constexpr int64_t kTimePerRevoked = 1'000;

/// Only a service holds a `Grant` or a slot.
bool isComputing(const ThreadState &thread) {
  const HostThread *host = peek(thread.host);
  return host != nullptr && host->place == Place::Sandbox && peek(thread.borrowers) == 0;
}

} // namespace

void Grants::watchLaggards(const ThreadState &by, uint64_t bytes) {
  if ((unwatchedBytes_ += kLeastBytesPerGrant + bytes) < kBytesBetweenLooks)
    return;
  unwatchedBytes_ = 0;
  anyWatched_ = false;
  const int64_t time = now();
  for (ThreadState *each = threads_; each != nullptr; each = each->next) {
    Tripwires *tripwires = each->tripwires;
    if (tripwires == nullptr)
      continue;
    const auto isWatched = [&] {
      return tripwires->stateOf(tags_.first) != Tripwires::Grant::Unwatched;
    };
    Tripwires::Lag &lag = tripwires->lag;
    const uint64_t progress = peek(each->visitsEnded) + peek(each->resumptions);
    const bool isBusy = each != &by && each->occupancy.glance() == Activity::Busy;
    if (!isBusy || progress != lag.progress) {
      if (isWatched() && time - lag.since > kLongWatch)
        lag.patience = 0;
      tripwires->stopWatchingGrants();
      lag.progress = progress;
      lag.since = time;
    }
    if (isBusy && !isWatched() && time - lag.since >= lag.patience) {
      tripwires->watchGrants();
      lag = {progress, time, kWatchPatience, serial_};
    }
    anyWatched_ |= isWatched();
  }
}

uint32_t Grants::takeUnread() {
  const auto isRead = [&](uint32_t index) {
    for (ThreadState *each = threads_; each != nullptr; each = each->next)
      if (Tripwires *tripwires = each->tripwires;
          tripwires != nullptr && tripwires->stateOf(tags_[index]) == Tripwires::Grant::MaybeRead)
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

void Grants::collectPastLaggards(Haste haste, Released &released) {
  const int64_t time = now();
  if (haste == Haste::Hurried && time < nextSearch_)
    return;
  nextSearch_ = time + kTimeBetweenSearches + kTimePerRevoked * int64_t{revokedCount_};
  // A thread that enters a service from here on finds its grant revoked.
  if (!membarrier::isReady() || !membarrier::fenceAllThreads())
    return;
  struct Laggard {
    const ThreadState *thread;
    uint64_t epoch;
    bool isComputing;
  };
  std::vector<Laggard> laggards;
  for (ThreadState *each = threads_; each != nullptr; each = each->next)
    if (each->occupancy.observe() == Activity::Busy)
      laggards.push_back({each, peek(each->epoch), isComputing(*each)});

  revoked_.remove_if([&](const Revoked &revoked) {
    const Slot &ended = slot(revoked.index);
    const auto mayHold = [&](const Laggard &laggard) {
      if (laggard.thread == revoked.by || laggard.epoch >= revoked.epoch)
        return false;
      if (!laggard.isComputing)
        return true;
      Tripwires *tripwires = laggard.thread->tripwires;
      return !ended.rights.sealed() &&
             (tripwires == nullptr || ended.hasDerived ||
              ended.serial < tripwires->lag.firstSerial ||
              tripwires->stateOf(tags_[revoked.index]) != Tripwires::Grant::Unread);
    };
    if (std::ranges::any_of(laggards, mayHold))
      return false;
    if (std::unique_ptr<Grant> grant = bury(revoked.index))
      released.push_back(std::move(grant));
    return true;
  });
}

} // namespace cheri
