#include "delegation/occupancy.h"

#include <mutex>
#include <thread>

#include "cheri/membarrier.h"

namespace cheri {

bool Occupancy::take(Activity from, HostThread &host) {
  if (!change(from, Activity::Busy))
    return false;
  if (reservation_ != 0 || holderId_ != host.id) {
    reservation_ = 0;
    streak_ = 0;
    poke(holderId_, host.id);
    poke(holder_, &host);
  }
  if (++streak_ == kStreak) [[unlikely]] {
    reservation_ = membarrier::isReady() ? kReserved : 0;
  }
  return true;
}

bool Occupancy::change(Activity from, Activity to) {
  while (true) {
    uint8_t seen = bits(from);
    if (state_.compare_exchange_strong(seen, bits(to)))
      return true;
    if ((seen & kActivity) != bits(from) || !recall())
      return false;
  }
}

Activity Occupancy::observe() {
  while (true) {
    const uint8_t seen = state_;
    if (seen <= kActivity || peek(holder_) == HostThread::find())
      return static_cast<Activity>(seen & kActivity);
    if (!recall())
      return Activity::Busy;
  }
}

[[gnu::cold, gnu::noinline]] bool Occupancy::recall() {
  const std::lock_guard guard(recallLock_);
  uint8_t seen = state_;
  const uint8_t activity = seen & kActivity;
  uint8_t recalled = activity | kRecalled;
  if ((seen & kReserved) == 0 || !state_.compare_exchange_strong(seen, recalled))
    return true;
  HostThread *holder = peek(holder_);
  holder->voidTicket();
  // After the fence, the holder either will see those two or is seen to be retaking the seat.
  const bool fenced = holder == HostThread::find() || membarrier::fenceAllThreads();
  while (peek(holder->retaking))
    std::this_thread::yield();
  // This fails if the holder had already decided, and has overwritten the mark.
  state_.compare_exchange_strong(recalled, fenced ? activity : seen);
  return fenced;
}

} // namespace cheri
