// Who may use a seat, and the hand-over between its thread, other threads and sweeps.
#pragma once

#include <atomic>
#include <cstdint>

#include "capability/descriptor.h"
#include "platform/host_thread.h"
#include "platform/spin_lock.h"

namespace cheri {

enum class Activity : uint8_t {
  Idle,    ///< No frame is in the sandbox.
  Busy,    ///< It may hold bounds, spans and delegations.
  Parked,  ///< In `Thread::outside`: it holds tags, but only where a sweep can see them.
  Claimed, ///< A sweep is keeping it idle or parked.
};

/// Becoming `Busy` takes a locked instruction, which costs as much as a plain JNI call. So a thread
/// that keeps coming back leaves the seat *reserved*, and retakes it with plain stores. Whoever
/// else must rely on the seat recalls the reservation first, and pays for a fence on all threads.
class Occupancy {
public:
  /// How many times a thread must take the seat before it reserves it. This spreads a recall's
  /// few microseconds thinly enough that reserving never loses.
  static constexpr uint32_t kStreak = 4096;

  /// From `Idle` or `Parked` to `Busy`, if `host`, the calling thread, has reserved it.
  [[nodiscard]] bool retake(Activity from, HostThread &host) {
    poke(host.retaking, true);
    // `recall` turns this into a real fence.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const bool reserved = state_.load(std::memory_order_acquire) == (bits(from) | kReserved) &&
                          peek(holderId_) == host.id;
    if (reserved) [[likely]]
      state_.store(bits(Activity::Busy), std::memory_order_relaxed);
    poke(host.retaking, false);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return reserved;
  }
  /// From `Idle`, if `host` holds `ticket`. It got that with the reservation, and a recall voids
  /// it. Until then `reserved` is not followed, since its sandbox may be gone.
  [[nodiscard]] static bool retakeByTicket(Occupancy *reserved, uint64_t ticket, HostThread &host) {
    poke(host.retaking, true);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const bool holds = host.holds(ticket);
    if (holds) [[likely]]
      reserved->state_.store(bits(Activity::Busy), std::memory_order_relaxed);
    poke(host.retaking, false);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return holds;
  }
  /// As `retake`, whoever has reserved it.
  [[nodiscard, gnu::noinline]] bool take(Activity from, HostThread &host);
  /// From `Busy`, by the thread that took it.
  void leave(Activity to) { state_.store(bits(to) | reservation_, std::memory_order_release); }

  /// From `Idle` or `Parked` to `Claimed`.
  [[nodiscard]] bool claim(Activity from) { return change(from, Activity::Claimed); }
  /// Gives up what was claimed, or taken in vain.
  void restore(Activity to) { state_ = bits(to); }

  /// Unless this gives `Busy`, the thread will see the caller's earlier stores before it runs
  /// again.
  [[nodiscard]] Activity observe();
  /// With no such promise.
  [[nodiscard]] Activity glance() const { return static_cast<Activity>(state_ & kActivity); }

private:
  static constexpr uint8_t kActivity = 3;
  static constexpr uint8_t kReserved = 4;
  static constexpr uint8_t kRecalled = 8;

  static constexpr uint8_t bits(Activity activity) { return static_cast<uint8_t>(activity); }
  [[nodiscard]] bool change(Activity from, Activity to);
  /// False if Linux has refused the fence, so that the reservation stands.
  [[nodiscard]] bool recall();

  std::atomic<uint8_t> state_ = bits(Activity::Idle);
  // Only the thread that has made the seat `Busy` writes these four.
  uint8_t reservation_ = 0;
  uint32_t streak_ = 0;
  uint64_t holderId_ = 0;
  HostThread *holder_ = nullptr;
  /// Without it, one recall could finish another that has not yet fenced.
  SpinLock recallLock_;
};

} // namespace cheri
