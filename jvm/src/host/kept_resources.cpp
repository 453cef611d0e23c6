#include "host/kept_resources.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "host/reaper.h"

namespace cheri::jvm {
namespace {

constexpr size_t kLeastKept = 1024;

struct Kept {
  /// Weak.
  Global object;
  std::shared_ptr<const void> resource;
};

struct KeptResources {
  std::mutex mutex;
  /// By the address of the resource, which is the same for all of one sandbox's blocks.
  std::unordered_map<const void *, std::vector<Kept>> objects;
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
  for (auto &[address, objects] : keptResources.objects) {
    for (Kept &kept : objects)
      if (kept.object.isCollected(env))
        released.push_back(std::move(kept.resource));
    keptResources.objectCount -=
        std::erase_if(objects, [](const Kept &kept) { return kept.resource == nullptr; });
  }
  std::erase_if(keptResources.objects, [](const auto &each) { return each.second.empty(); });
  keptResources.objectLimit = std::max(kLeastKept, 2 * keptResources.objectCount);
  return keptResources.objectCount != 0;
}

} // namespace

void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource) {
  Global weak = Global::weak(env, object);
  propagate(env);
  std::unique_lock lock(keptResources.mutex);
  std::vector<Kept> &objects = keptResources.objects[resource.get()];
  objects.push_back({std::move(weak), std::move(resource)});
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
