// Linux is slow to part two threads that take turns on one core, even when another core is free.
// A round trip then takes twenty times as long, so the helper's thread moves itself.
#pragma once

#include <chrono>

namespace cheri::helper {

/// One thread uses it.
class Parting {
public:
  /// Call it for each letter that came from the thread's own core. True if the thread has moved.
  bool noteSharedCore();

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kShortestPause{1};

  unsigned letters_ = 0;
  Clock::time_point firstLetter_;
  Clock::time_point lastMove_;
  /// It grows while moves do not last, as when no core is free.
  Clock::duration pause_ = kShortestPause;
};

} // namespace cheri::helper
