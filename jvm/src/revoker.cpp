#include "revoker.h"

#include <algorithm>
#include <ctime>
#include <mutex>
#include <vector>

#include "recovery.h"

namespace cheri::jvm {
namespace {

using Activity = Instance::Activity;
using Clock = std::chrono::steady_clock;

/// A sandbox is swept at most this often, and for at most one part in `kRest` of the time.
constexpr std::chrono::milliseconds kShortestInterval{500};
constexpr int kRest = 50;
/// New calls wait this long at most for a busy sandbox to drain.
constexpr std::chrono::milliseconds kPatience{2};

struct WorkList {
  std::mutex mutex;
  std::vector<std::weak_ptr<Instance>> listed;
  bool isAwake = false;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
WorkList &workList = *new WorkList;

std::chrono::nanoseconds processorTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Returns whether the sandbox can leave the list.
bool visit(Instance &instance) {
  if (Clock::now() < instance.nextSweep)
    return false;
  // A call that ends from here on may be missed by the sweep, and will say so by changing this.
  instance.activity = Activity::Listed;
  bool isClean = true;
  const bool hasOrphans = instance.faultsSinceSearch != 0;
  const bool wantsSweep = instance.holdsAnything() && instance.sandbox.wantsSweep();
  if (hasOrphans || wantsSweep) {
    const auto start = processorTime();
    isClean = (!hasOrphans || reclaimOrphans(instance, kPatience)) && instance.sweep(kPatience);
    instance.nextSweep = Clock::now() + std::max<Clock::duration>(
                                            kShortestInterval, kRest * (processorTime() - start));
  }
  Activity expected = Activity::Listed;
  return isClean && instance.activity.compare_exchange_strong(expected, Activity::Unlisted);
}

} // namespace

void listForRevoker(JNIEnv *env, Instance &instance) {
  if (instance.activity.exchange(Activity::Called) != Activity::Unlisted)
    return;
  std::unique_lock lock(workList.mutex);
  workList.listed.push_back(instance.share());
  if (std::exchange(workList.isAwake, true))
    return;
  lock.unlock();
  env->CallVoidMethod(java.jvm.object, java.jvm.wakeRevoker);
  if (env->ExceptionCheck()) {
    env->ExceptionClear();
    lock.lock();
    workList.isAwake = false;
  }
}

bool revokeIdle() {
  std::unique_lock lock(workList.mutex);
  std::vector listed = std::exchange(workList.listed, {});
  lock.unlock();
  std::erase_if(listed, [](const std::weak_ptr<Instance> &entry) {
    const std::shared_ptr<Instance> instance = entry.lock();
    return instance == nullptr || instance->sandbox.retired() || visit(*instance);
  });
  lock.lock();
  workList.listed.insert(workList.listed.end(), listed.begin(), listed.end());
  return workList.isAwake = !workList.listed.empty();
}

} // namespace cheri::jvm
