#include "entry/revoker.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "entry/recovery.h"
#include "sandboxes/revoker_list.h"

namespace cheri::jvm {
namespace {

using Clock = std::chrono::steady_clock;

/// A sandbox is swept at most this often, and for at most one part in `kRest` of the time.
constexpr std::chrono::milliseconds kShortestInterval{500};
constexpr int kRest = 50;
/// New calls wait this long at most for a busy sandbox to drain.
constexpr std::chrono::milliseconds kPatience{2};

std::chrono::nanoseconds processorTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Returns whether the sandbox can leave the list.
bool sweepIfDue(Instance &instance) {
  if (Clock::now() < instance.nextSweep)
    return false;
  // A call that ends from here on may be missed by the sweep, and will say so by changing this.
  instance.listing = Instance::Listing::Listed;
  bool isClean = true;
  const bool hasOrphans = instance.faultsSinceSearch != 0;
  const bool wantsSweep = instance.pressure.any() && instance.sandbox.wantsSweep();
  if (hasOrphans || wantsSweep) {
    const auto start = processorTime();
    isClean = (!hasOrphans || reclaimOrphans(instance, kPatience)) &&
              instance.pressure.sweep(instance.sandbox, kPatience);
    instance.nextSweep = Clock::now() + std::max<Clock::duration>(
                                            kShortestInterval, kRest * (processorTime() - start));
  }
  Instance::Listing expected = Instance::Listing::Listed;
  return isClean && instance.listing.compare_exchange_strong(expected, Instance::Listing::Unlisted);
}

} // namespace

bool revokeIdle() { return visitListed(sweepIfDue); }

} // namespace cheri::jvm
