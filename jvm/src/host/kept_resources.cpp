#include "host/kept_resources.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "host/reaper.h"

namespace cheri::jvm {
namespace {

constexpr size_t kLeastKept = 1024;

struct KeptResources {
  std::mutex mutex;
  /// Weak references, by the resource that they keep.
  std::unordered_map<std::shared_ptr<const void>, std::vector<Global>> objects;
  size_t objectCount = 0;
  size_t objectLimit = kLeastKept;
  /// Weak, and garbage from the start.
  Global canary;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
KeptResources &keptResources = *new KeptResources;

/// Has `reap` run after the next collection.
void watchNextCollection(JNIEnv *env) {
  const Local<> canary(env, env->NewByteArray(0));
  {
    const std::scoped_lock lock(keptResources.mutex);
    if (keptResources.canary && !keptResources.canary.isCollected(env))
      return;
    keptResources.canary = Global::weak(env, canary.get());
  }
  watch(env, canary.get());
}

/// Returns whether anything is still kept.
bool pruneKept(JNIEnv *env) {
  std::vector<std::shared_ptr<const void>> released; // Destroyed after the lock is released.
  const std::scoped_lock lock(keptResources.mutex);
  for (auto &[resource, objects] : keptResources.objects) {
    keptResources.objectCount -=
        std::erase_if(objects, [&](const Global &object) { return object.isCollected(env); });
    if (objects.empty())
      released.push_back(resource);
  }
  for (const auto &resource : released)
    keptResources.objects.erase(resource);
  keptResources.objectLimit = std::max(kLeastKept, 2 * keptResources.objectCount);
  return keptResources.objectCount != 0;
}

} // namespace

void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource) {
  Global weak = Global::weak(env, object);
  propagate(env);
  std::unique_lock lock(keptResources.mutex);
  keptResources.objects[std::move(resource)].push_back(std::move(weak));
  const size_t count = ++keptResources.objectCount;
  const size_t limit = keptResources.objectLimit;
  lock.unlock();
  if (count == 1)
    watchNextCollection(env);
  else if (count > limit)
    pruneKept(env);
}

Keeper keeperOf(std::shared_ptr<const void> resource) {
  return [resource = std::move(resource)](JNIEnv *env, jobject buffer) {
    keepWhileReachable(env, buffer, resource);
  };
}

void releaseUnreachable(JNIEnv *env) {
  if (pruneKept(env))
    watchNextCollection(env);
}

size_t keptResourceCount() {
  const std::scoped_lock lock(keptResources.mutex);
  return keptResources.objects.size();
}

} // namespace cheri::jvm
