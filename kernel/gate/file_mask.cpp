#include "gate/file_mask.h"

#include <sched.h>
#include <sys/stat.h>

#include <csignal>
#include <memory>

namespace cheri::kernel {
namespace {

/// Runs `call` on a thread that shares all with this one but its mask, and waits for it to end.
/// Linux then applies the mask itself, so default ACLs work, and no file is ever more open than it
/// should be. A thread of the libc's would need `unshare`, which containers forbid.
Result withOwnMask(const std::function<Result()> &call) {
  constexpr size_t kStackSize = size_t{64} << 10;
  constexpr int kFlags = CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
  struct Job {
    const std::function<Result()> &call;
    Result result;
  } job{.call = call, .result = 0};
  const auto run = [](void *argument) {
    auto &job = *static_cast<Job *>(argument);
    job.result = job.call();
    // If this returned, an old glibc would end the whole process.
    return static_cast<int>(hostCall(SYS_exit, 0));
  };
  const auto stack = std::make_unique_for_overwrite<std::byte[]>(kStackSize);

  // It borrows this thread's thread-locals, so no handler may run on it, not even the libc's own.
  const uint64_t all = -1;
  uint64_t before = 0;
  hostCall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  if (clone(run, stack.get() + kStackSize, kFlags, &job) < 0)
    job.result = -errno;
  hostCall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return job.result;
}

/// Only setting a mask reveals it. It is asked for once, since a JVM has no way to change it.
mode_t hostMask() {
  static const auto kMask =
      static_cast<mode_t>(orThrow(withOwnMask([] { return hostCall(SYS_umask, 0); })));
  return kMask;
}

} // namespace

mode_t FileMask::exchange(mode_t mask) {
  const mode_t hosts = hostMask();
  mask &= ACCESSPERMS;
  const mode_t old = own_.exchange(mask == hosts ? kHosts : mask);
  return old == kHosts ? hosts : old;
}

Result FileMask::apply(const std::function<Result()> &call) const {
  const mode_t mask = own_;
  if (mask == kHosts)
    return call();
  return withOwnMask([&] {
    hostCall(SYS_umask, mask);
    return call();
  });
}

} // namespace cheri::kernel
