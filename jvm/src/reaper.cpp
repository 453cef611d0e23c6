#include "reaper.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "bindings.h"

namespace cheri::jvm {
namespace {

// A collection is asked for when the sandboxes, or the process's memory, have grown by half since
// the last one, and by at least this much. So the cost for each sandbox is constant.
constexpr int64_t kLeastSandboxes = 1024;
constexpr int64_t kLeastBytes = int64_t{256} << 20;
constexpr size_t kLeastKept = 1024;

int64_t residentBytes() {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

struct Reaper {
  std::mutex mutex;
  std::vector<std::shared_ptr<Bindings>> libraries;
  /// Weak references, by the resource that they keep.
  std::unordered_map<std::shared_ptr<const void>, std::vector<Global>> kept;
  size_t keptObjects = 0;
  size_t keptLimit = kLeastKept;
  /// Weak, and garbage from the start.
  Global canary;

  std::atomic<int64_t> sandboxes = 0;
  int64_t sandboxLimit = kLeastSandboxes;
  int64_t residentLimit = INT64_MAX;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Reaper &reaper = *new Reaper;

/// Has `reap` run after the next collection.
void watchNextCollection(JNIEnv *env) {
  const Local<> canary(env, env->NewByteArray(0));
  {
    const std::scoped_lock lock(reaper.mutex);
    if (reaper.canary && !reaper.canary.isCollected(env))
      return;
    reaper.canary = Global::weak(env, canary.get());
  }
  watch(env, canary.get());
}

/// Returns whether anything is still kept.
bool pruneKept(JNIEnv *env) {
  std::vector<std::shared_ptr<const void>> released; // Destroyed after the lock is released.
  const std::scoped_lock lock(reaper.mutex);
  for (auto &[resource, objects] : reaper.kept) {
    reaper.keptObjects -=
        std::erase_if(objects, [&](const Global &object) { return object.isCollected(env); });
    if (objects.empty())
      released.push_back(resource);
  }
  for (const auto &resource : released)
    reaper.kept.erase(resource);
  reaper.keptLimit = std::max(kLeastKept, 2 * reaper.keptObjects);
  return reaper.keptObjects != 0;
}

/// Memory that a buffer keeps after its sandbox has gone counts as a sandbox too.
int64_t crowd() { return reaper.sandboxes + static_cast<int64_t>(reaper.kept.size()); }

} // namespace

void watch(JNIEnv *env, jobject object) {
  env->CallVoidMethod(java.jvm.object, java.jvm.watch, object);
  propagate(env);
}

Bindings &adopt(JNIEnv *env, std::shared_ptr<Bindings> bindings) {
  watch(env, bindings->library().host());
  const std::scoped_lock lock(reaper.mutex);
  return *reaper.libraries.emplace_back(std::move(bindings));
}

void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource) {
  Global weak = Global::weak(env, object);
  propagate(env);
  std::unique_lock lock(reaper.mutex);
  reaper.kept[std::move(resource)].push_back(std::move(weak));
  const size_t count = ++reaper.keptObjects;
  const size_t limit = reaper.keptLimit;
  lock.unlock();
  if (count == 1)
    watchNextCollection(env);
  else if (count > limit)
    pruneKept(env);
}

void reap(JNIEnv *env) {
  std::unique_lock lock(reaper.mutex);
  const auto firstUnloaded =
      std::partition(reaper.libraries.begin(), reaper.libraries.end(), [&](const auto &bindings) {
        return !env->IsSameObject(bindings->library().host(), nullptr);
      });
  const std::vector unloaded(firstUnloaded, reaper.libraries.end());
  reaper.libraries.erase(firstUnloaded, reaper.libraries.end());
  const std::vector loaded = reaper.libraries;
  lock.unlock();

  for (const auto &bindings : unloaded)
    bindings->scopes().close();
  for (const auto &bindings : loaded)
    bindings->scopes().reapObjects(env);
  if (pruneKept(env))
    watchNextCollection(env);
}

void countSandbox(int change) { reaper.sandboxes += change; }

void collectIfCrowded(JNIEnv *env, bool isOwned) {
  std::unique_lock lock(reaper.mutex);
  if (!isOwned && reaper.kept.empty())
    return;
  const int64_t resident = residentBytes();
  // The limits follow the figures down at once, and up only after a collection.
  reaper.residentLimit =
      std::min(reaper.residentLimit, resident + std::max(kLeastBytes, resident / 2));
  reaper.sandboxLimit =
      std::min(reaper.sandboxLimit, crowd() + std::max(kLeastSandboxes, crowd() / 2));
  const bool isCrowded = crowd() > reaper.sandboxLimit || resident > reaper.residentLimit;
  if (!isCrowded)
    return;
  reaper.sandboxLimit = reaper.residentLimit = INT64_MAX;
  lock.unlock();
  collectGarbage(env);
}

void collectGarbage(JNIEnv *env) {
  env->CallStaticVoidMethod(java.system, java.gc);
  propagate(env);
  reap(env);
}

} // namespace cheri::jvm
