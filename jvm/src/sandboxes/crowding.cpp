#include "sandboxes/crowding.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>

#include "host/collector.h"
#include "host/kept_resources.h"

namespace cheri::jvm {
namespace {

// A collection is asked for when the sandboxes, or the process's memory, have grown by half since
// the last one, and by at least this much. So the cost for each sandbox is constant.
constexpr int64_t kLeastSandboxes = 1024;
/// Each takes a process, threads and file descriptors, and none of the JVM's memory.
constexpr int64_t kLeastHelpers = 64;
constexpr int64_t kLeastBytes = int64_t{256} << 20;

struct Crowding {
  std::atomic<int64_t> sandboxes = 0;
  std::atomic<int64_t> helpers = 0;
  std::mutex mutex;
  int64_t helperLimit = kLeastHelpers;
  int64_t sandboxLimit = kLeastSandboxes;
  int64_t residentLimit = INT64_MAX;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Crowding &crowding = *new Crowding;

int64_t residentBytes() {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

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
  // The limits follow the figures down at once, and up only after a collection.
  crowding.residentLimit =
      std::min(crowding.residentLimit, resident + std::max(kLeastBytes, resident / 2));
  crowding.sandboxLimit =
      std::min(crowding.sandboxLimit, crowd + std::max(kLeastSandboxes, crowd / 2));
  const int64_t helpers = crowding.helpers;
  crowding.helperLimit =
      std::min(crowding.helperLimit, helpers + std::max(kLeastHelpers, helpers / 2));
  if (resident > crowding.residentLimit || helpers > crowding.helperLimit) {
    crowding.helperLimit = crowding.sandboxLimit = crowding.residentLimit = INT64_MAX;
    lock.unlock();
    collectGarbage(env);
  } else if (crowd > crowding.sandboxLimit) {
    crowding.sandboxLimit = INT64_MAX;
    lock.unlock();
    if (suggestCollection(env)) {
      lock.lock();
      crowding.residentLimit = INT64_MAX;
    }
  }
}

} // namespace cheri::jvm
