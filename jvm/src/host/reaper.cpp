#include "host/reaper.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "host/kept_resources.h"

namespace cheri::jvm {
namespace {

struct Reaper {
  std::mutex mutex;
  std::vector<std::shared_ptr<Reapable>> owned;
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

void adopt(JNIEnv *env, std::shared_ptr<Reapable> reapable) {
  watch(env, reapable->lifeline());
  const std::scoped_lock lock(reaper.mutex);
  reaper.owned.push_back(std::move(reapable));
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
  const auto firstOver =
      std::partition(reaper.owned.begin(), reaper.owned.end(), [&](const auto &each) {
        return !env->IsSameObject(each->lifeline(), nullptr);
      });
  const std::vector over(firstOver, reaper.owned.end());
  reaper.owned.erase(firstOver, reaper.owned.end());
  const std::vector living = reaper.owned;
  lock.unlock();

  for (const auto &each : over)
    each->close();
  for (const auto &each : living)
    each->reap(env);
  releaseUnreachable(env);
}

void awaitOtherReaps() {
  std::unique_lock lock(reaper.mutex);
  // Older C owned cannot wait by the steady clock.
  reaper.finished.wait_until(lock, std::chrono::system_clock::now() + std::chrono::seconds(1),
                             [] { return reaper.running == 0; });
}

} // namespace cheri::jvm
