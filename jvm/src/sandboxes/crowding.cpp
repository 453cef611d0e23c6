#include "sandboxes/crowding.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>

#include "cheri/process/library.h"
#include "host/collector.h"
#include "host/kept_resources.h"

namespace cheri::jvm {
namespace {

constexpr int64_t kLeastSandboxes = 1024;
/// Each takes a process, threads and file descriptors, and none of the JVM's memory.
constexpr int64_t kLeastHelpers = 64;
constexpr int64_t kLeastBytes = int64_t{256} << 20;

/// A collection is due when a figure has grown by half since the last one, and by at least `least`.
/// So the cost for each sandbox is constant.
struct Limit {
  /// It follows the figure down at once, and up only after `lift`.
  void follow(int64_t figure) { value = std::min(value, figure + std::max(least, figure / 2)); }
  [[nodiscard]] bool isPassedBy(int64_t figure) {
    follow(figure);
    return figure > value;
  }
  void lift() { value = INT64_MAX; }

  int64_t least;
  int64_t value = least;
};

struct Crowding {
  std::atomic<int64_t> sandboxes = 0;
  std::atomic<int64_t> helpers = 0;
  std::mutex mutex;
  Limit helperLimit{kLeastHelpers};
  Limit sandboxLimit{kLeastSandboxes};
  Limit residentLimit{kLeastBytes, INT64_MAX};
  /// What ended helpers have lent is resident in the JVM only where Java has touched it.
  Limit lentLimit{kLeastBytes};
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Crowding &crowding = *new Crowding;

int64_t residentBytes() {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

int64_t lentBytes() { return static_cast<int64_t>(process::bytesLentByEndedHelpers()); }

} // namespace

void countSandbox(int change, bool hasHelper) {
  crowding.sandboxes += change;
  crowding.helpers += hasHelper ? change : 0;
}

void collectIfCrowded(JNIEnv *env, bool isOwned) {
  // Memory that a buffer keeps after its sandbox has gone counts as a sandbox too.
  const auto kept = static_cast<int64_t>(keptResourceCount());
  if (!isOwned && kept == 0)
    return;
  const int64_t crowd = crowding.sandboxes + kept;
  const int64_t resident = residentBytes();
  std::unique_lock lock(crowding.mutex);
  const bool hasTooMany = crowding.sandboxLimit.isPassedBy(crowd);
  if (crowding.residentLimit.isPassedBy(resident) ||
      crowding.helperLimit.isPassedBy(crowding.helpers) ||
      crowding.lentLimit.isPassedBy(lentBytes())) {
    for (Limit *limit : {&crowding.helperLimit, &crowding.sandboxLimit, &crowding.residentLimit,
                         &crowding.lentLimit})
      limit->lift();
    lock.unlock();
    collectGarbage(env);
    // By the next call, another helper may have left its whole quota behind.
    lock.lock();
    crowding.lentLimit.follow(lentBytes());
  } else if (hasTooMany) {
    crowding.sandboxLimit.lift();
    lock.unlock();
    if (suggestCollection(env)) {
      lock.lock();
      crowding.residentLimit.lift();
    }
  }
}

} // namespace cheri::jvm
