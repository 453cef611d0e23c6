#include "thread_state.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "call.h"

namespace cheri::jvm {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

struct Threads {
  const bool hasMembarrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  std::mutex mutex;
  std::unordered_set<const ThreadState *> all;
  std::vector<std::shared_ptr<Instance>> replaced;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Threads &threads = *new Threads;

} // namespace

ThreadState::ThreadState() {
  const std::scoped_lock lock(threads.mutex);
  threads.all.insert(this);
}

ThreadState::~ThreadState() {
  currentState = nullptr;
  const std::scoped_lock lock(threads.mutex);
  threads.all.erase(this);
}

bool ThreadState::isInside(const Instance &instance) const {
  for (const Call *call = innermost; call != nullptr; call = call->outer())
    if (&call->instance() == &instance)
      return true;
  return false;
}

bool ThreadState::canPublish() { return threads.hasMembarrier; }

ThreadState &ThreadState::create() {
  // Unlike a thread_local's destructor, a key's runs again if the thread comes back while it ends.
  static const pthread_key_t exitKey = [] {
    pthread_key_t key{};
    if (pthread_key_create(&key, [](void *state) { delete static_cast<ThreadState *>(state); }) !=
        0)
      throw Exhausted("cannot create a thread-specific key");
    return key;
  }();
  currentState = new ThreadState;
  pthread_setspecific(exitKey, currentState);
  return *currentState;
}

void ThreadState::freeWhenUnused(std::shared_ptr<Instance> instance) {
  std::vector<std::shared_ptr<Instance>> unused; // Destroyed after the lock is released.
  const std::scoped_lock lock(threads.mutex);
  if (instance != nullptr)
    threads.replaced.push_back(std::move(instance));
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (threads.replaced.empty() ||
      (threads.hasMembarrier && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)))
    return;
  for (std::shared_ptr<Instance> &replaced : threads.replaced) {
    const auto usesIt = [&](const ThreadState *thread) {
      return thread->inUse == &replaced->sandbox;
    };
    if (std::ranges::none_of(threads.all, usesIt))
      unused.push_back(std::move(replaced));
  }
  std::erase(threads.replaced, nullptr);
}

} // namespace cheri::jvm
