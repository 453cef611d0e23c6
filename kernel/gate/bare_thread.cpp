#include "gate/bare_thread.h"

#include <sched.h>

#include <csignal>
#include <memory>

namespace cheri::kernel {

Result onBareThread(BareFiles files, const std::function<Result()> &call) {
  constexpr size_t kStackSize = size_t{64} << 10;
  const int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK |
                    (files == BareFiles::Hosts ? CLONE_FILES : 0);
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
  if (clone(run, stack.get() + kStackSize, flags, &job) < 0)
    job.result = -errno;
  hostCall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return job.result;
}

} // namespace cheri::kernel
