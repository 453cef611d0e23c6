#include "gate/lock_owners.h"

#include <sys/stat.h>

#include <condition_variable>
#include <future>

#include "cheri/kernel/host.h"

namespace cheri::kernel {
namespace {

/// Linux gives no thread a longer ID.
constexpr int kIdBits = 22;
constexpr int kNamespaceBits = 63 - (2 * kIdBits);

/// Linux numbers namespaces from the lowest that is free, so these bits tell them apart.
int64_t ownNamespace() {
  static const int64_t kNumber = [] {
    struct stat status{};
    hostCall(SYS_stat, "/proc/self/ns/pid", &status);
    return static_cast<int64_t>(status.st_ino % (1 << kNamespaceBits));
  }();
  return kNumber;
}

pid_t lastId(int64_t bits) { return static_cast<pid_t>(bits % (1 << kIdBits)); }

bool isGone(pid_t thread) { return hostCall(SYS_sched_getscheduler, thread) == -ESRCH; }

pid_t callerId() {
  thread_local const pid_t kId = gettid();
  return kId;
}

} // namespace

void LockOwners::startWitness() {
  std::promise<pid_t> started;
  std::future<pid_t> id = started.get_future();
  try {
    witness_ = std::jthread([started = std::move(started)](const std::stop_token &stop) mutable {
      pthread_setname_np(pthread_self(), "cheri-witness");
      started.set_value(gettid());
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait(lock, stop, [] { return false; });
    });
  } catch (const std::system_error &) {
    throw Errno{EAGAIN};
  }
  prefix_ = (ownNamespace() << kIdBits) | id.get();
}

int64_t LockOwners::nameCaller() {
  const std::scoped_lock lock(mutex_);
  if (isClosed_)
    throw Errno{ENOTRECOVERABLE};
  if (prefix_ == 0)
    startWitness();
  // Linux may have given this thread the ID of one that has ended.
  ending_.erase(callerId());
  return (prefix_ << kIdBits) | callerId();
}

bool LockOwners::hasEnded(int64_t name) const {
  if (name >> (2 * kIdBits) != ownNamespace())
    return false;
  const std::scoped_lock lock(mutex_);
  return (name >> kIdBits == prefix_ && ending_.contains(lastId(name))) || isGone(lastId(name)) ||
         isGone(lastId(name >> kIdBits));
}

void LockOwners::endCaller() {
  const std::scoped_lock lock(mutex_);
  if (prefix_ == 0)
    return;
  std::erase_if(ending_, isGone);
  ending_.insert(callerId());
}

void LockOwners::endAll(bool closes) {
  const std::scoped_lock lock(mutex_);
  isClosed_ = closes;
  if (prefix_ == 0)
    return;
  witness_ = {};
  // A join returns a moment before Linux forgets the thread, and a successor may be about to ask.
  // A debugger can draw that moment out.
  for (int tries = 0; tries < 1000 && !isGone(lastId(prefix_)); ++tries)
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  prefix_ = 0;
  ending_.clear();
}

} // namespace cheri::kernel
