#include "thread_state.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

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

bool ThreadState::canPublish() { return threads.hasMembarrier; }

ThreadState &ThreadState::create() {
  static thread_local std::unique_ptr<ThreadState> owned;
  owned.reset(new ThreadState); // NOLINT(modernize-make-unique): the constructor is private.
  return *(currentState = owned.get());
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
    const auto usesIt = [&](const ThreadState *thread) { return thread->inUse == replaced.get(); };
    if (std::ranges::none_of(threads.all, usesIt))
      unused.push_back(std::move(replaced));
  }
  std::erase(threads.replaced, nullptr);
}

} // namespace cheri::jvm
