#include "delegation/call_stack.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "cheri/membarrier.h"
#include "delegation/call.h"

namespace cheri::jvm {
namespace {

struct Threads {
  std::mutex mutex;
  std::unordered_set<const CallStack *> all;
  std::vector<std::shared_ptr<Instance>> replaced;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Threads &threads = *new Threads;

} // namespace

CallStack::CallStack() {
  const std::scoped_lock lock(threads.mutex);
  threads.all.insert(this);
}

CallStack::~CallStack() {
  const std::scoped_lock lock(threads.mutex);
  threads.all.erase(this);
}

bool CallStack::isInside(const Instance &instance) const {
  for (const Call *call = innermost; call != nullptr; call = call->outer())
    if (&call->instance() == &instance)
      return true;
  return false;
}

CallStack &CallStack::create() {
  std::unique_ptr<CallStack> created(new CallStack);
  PerThread<CallStack>::set<destroy>(created.get());
  return *created.release();
}

void CallStack::destroy(CallStack *stack) {
  PerThread<CallStack>::clear();
  Thread::clearHostNote();
  delete stack;
}

void CallStack::freeWhenUnused(std::shared_ptr<Instance> instance) {
  std::vector<std::shared_ptr<Instance>> unused; // Destroyed after the lock is released.
  const std::scoped_lock lock(threads.mutex);
  if (instance != nullptr)
    threads.replaced.push_back(std::move(instance));
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (threads.replaced.empty() || (membarrier::isReady() && !membarrier::fenceAllThreads()))
    return;
  for (std::shared_ptr<Instance> &replaced : threads.replaced) {
    const auto usesIt = [&](const CallStack *thread) {
      return thread->inUse == &replaced->sandbox;
    };
    if (std::ranges::none_of(threads.all, usesIt))
      unused.push_back(std::move(replaced));
  }
  std::erase(threads.replaced, nullptr);
}

} // namespace cheri::jvm
