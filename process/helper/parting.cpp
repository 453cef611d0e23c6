#include "parting.h"

#include <sched.h>

#include <algorithm>

#include "setup.h"

namespace cheri::helper {
namespace {

/// Fewer letters than this in that time would not pay for a move.
constexpr unsigned kLettersInBurst = 32;
constexpr std::chrono::microseconds kLongestBurst{500};
constexpr std::chrono::milliseconds kLongestPause{256};

bool moveToAnotherCore() {
  const KeptErrno kept;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return false;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  return sched_setaffinity(0, sizeof others, &others) == 0 &&
         sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

} // namespace

bool Parting::noteSharedCore() {
  if (++letters_ % kLettersInBurst != 0)
    return false;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(firstLetter_, now) > kLongestBurst || now - lastMove_ < pause_)
    return false;
  const bool hasLasted = now - std::exchange(lastMove_, now) > 4 * pause_;
  pause_ = hasLasted ? kShortestPause : std::min<Clock::duration>(2 * pause_, kLongestPause);
  return moveToAnotherCore();
}

} // namespace cheri::helper
