// Timeouts as deadlines, so that a wait can be taken up again after a signal.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

#include "cheri/kernel/host.h"

namespace cheri::kernel {

using Nanoseconds = std::chrono::nanoseconds;

/// Throws `EINVAL` as Linux does. More than 140 years count as that, so two times can be added.
inline Nanoseconds toDuration(timespec time) {
  constexpr time_t kLongest = time_t{140} * 365 * 24 * 3600;
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= std::nano::den)
    throw Errno{EINVAL};
  return std::chrono::seconds(std::min(time.tv_sec, kLongest)) + Nanoseconds(time.tv_nsec);
}

inline timespec toTimespec(Nanoseconds time) {
  return {.tv_sec = time.count() / std::nano::den, .tv_nsec = time.count() % std::nano::den};
}

inline Nanoseconds now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0)
    throw Errno{errno};
  return toDuration(time);
}

/// Zero once a deadline on the monotonic clock has passed.
inline Nanoseconds timeUntil(Nanoseconds deadline) { return std::max(deadline - now(), {}); }

} // namespace cheri::kernel
