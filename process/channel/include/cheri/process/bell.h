// How one end of a mailbox tells the other that it has written. Both ends compile this.
// tests/models/mailbox.pml models it.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

namespace cheri::process::wire {

/// A count of letters, and a bit that says that the reader sleeps. The other process can store
/// anything here at any time, so no operation loops.
class Bell {
public:
  /// `count` is how many letters there have been, with this one.
  void ring(uint32_t count) {
    if ((word_.exchange(count << 1) & kAsleep) != 0)
      futex(FUTEX_WAKE, INT32_MAX);
  }

  [[nodiscard]] bool hasRungSince(uint32_t count) const {
    return (word_.load(std::memory_order_acquire) & ~kAsleep) != count << 1;
  }

  [[nodiscard]] uint32_t count() const { return word_.load(std::memory_order_acquire) >> 1; }

  /// May return early. It does not sleep if `isWanted()`, nor past a `rouse` that comes after that
  /// has become true.
  template <typename Predicate>
  void sleep(uint32_t count, const timespec *timeout, const Predicate &isWanted) {
    if ((word_.fetch_or(kAsleep) & ~kAsleep) == count << 1 && !isWanted())
      futex(FUTEX_WAIT, count << 1 | kAsleep, timeout);
  }

  /// Wakes the reader without a letter.
  void rouse() {
    word_.fetch_and(~kAsleep);
    futex(FUTEX_WAKE, INT32_MAX);
  }

private:
  static constexpr uint32_t kAsleep = 1;

  void futex(int operation, uint32_t value, const timespec *timeout = nullptr) {
    syscall(SYS_futex, &word_, operation, value, timeout, nullptr, 0);
  }

  std::atomic<uint32_t> word_;
};

/// Waits without sleeping for as long as that pays. Waking an idle core takes some 50 µs, which
/// is a hundred round trips.
class Spinner {
public:
  using Clock = std::chrono::steady_clock;

  explicit constexpr Spinner(Clock::duration longest) : longest_(longest) {}

  /// False if the caller should sleep, and then call `slept`.
  template <typename Predicate> bool spin(bool sharesCore, const Predicate &isDone) {
    for (unsigned pauses = sharesCore ? 0 : kPauses; pauses != 0; --pauses) {
      if (isDone())
        return true;
      __builtin_ia32_pause();
    }
    start_ = Clock::now();
    if (start_ < restUntil_)
      return false;
    for (Clock::time_point time = start_; time - start_ < (wasLong_ ? kShortest : longest_);) {
      sched_yield();
      const Clock::time_point before = std::exchange(time, Clock::now());
      if (time - before > kSlowYield)
        return rest(time), false;
      if (isDone()) {
        wasLong_ = false;
        return true;
      }
    }
    return false;
  }

  void slept() { wasLong_ = Clock::now() - start_ > longest_; }

private:
  static constexpr unsigned kPauses = 64;
  static constexpr std::chrono::microseconds kShortest{20};
  /// A yield that takes this long has met a thread that wants the core. A sleeper gets it back
  /// sooner, and costs that thread nothing.
  static constexpr std::chrono::microseconds kSlowYield{500};
  static constexpr std::chrono::milliseconds kShortestRest{1};
  static constexpr std::chrono::milliseconds kLongestRest{128};

  void rest(Clock::time_point time) {
    const bool isAgain = time - restUntil_ < 2 * rest_ + 8 * kShortestRest;
    rest_ = isAgain ? std::min<Clock::duration>(2 * rest_, kLongestRest) : kShortestRest;
    restUntil_ = time + rest_;
  }

  Clock::duration longest_;
  Clock::duration rest_ = kShortestRest;
  Clock::time_point start_;
  Clock::time_point restUntil_;
  bool wasLong_ = false;
};

} // namespace cheri::process::wire
