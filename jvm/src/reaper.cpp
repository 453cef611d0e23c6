#include "reaper.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "bindings.h"
#include "kept_resources.h"

namespace cheri::jvm {
namespace {

struct Reaper {
  std::mutex mutex;
  std::vector<std::shared_ptr<Bindings>> libraries;
  /// The calls of `reap` in progress.
  unsigned running = 0;
  std::condition_variable finished;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Reaper &reaper = *new Reaper;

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

void reap(JNIEnv *env) {
  const struct Running {
    Running() {
      const std::scoped_lock lock(reaper.mutex);
      ++reaper.running;
    }
    ~Running() {
      const std::scoped_lock lock(reaper.mutex);
      --reaper.running;
      reaper.finished.notify_all();
    }
  } running;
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
  releaseUnreachable(env);
}

void awaitOtherReaps() {
  std::unique_lock lock(reaper.mutex);
  // Older C libraries cannot wait by the steady clock.
  reaper.finished.wait_until(lock, std::chrono::system_clock::now() + std::chrono::seconds(1), [] { return reaper.running == 0; });
}

} // namespace cheri::jvm
