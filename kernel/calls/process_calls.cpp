// The process's identity, limits, randomness and end.

#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <csignal>

#include "gate/buffers.h"
#include "policy/text.h"

namespace cheri::kernel {
namespace {

Result exitProcess(Caller &caller, int status) {
  if (caller.isProgram())
    _exit(status);
  throw Fault(FaultKind::Abort,
              compose("exit({}) was called; a sandbox cannot end its host", status));
}

Result getProcessId(Caller & /*caller*/) {
  // No sandbox runs in a forked child.
  static const pid_t kProcess = getpid();
  return kProcess;
}

Result getRandom(Caller &caller, const OutBytes &into, unsigned flags) {
  return caller.retry([&] { return hostCall(SYS_getrandom, into.data(), into.size(), flags); });
}

template <long kNumber, typename T> Result describe(Caller & /*caller*/, Out<T> answer) {
  return answer.fill([](T *into) { return hostCall(kNumber, into); });
}

Result getLimit(Caller &caller, int resource, Out<rlimit> limit) {
  return limit.fill([&](rlimit *into) {
    const Result result = hostCall(SYS_getrlimit, resource, into);
    if (resource == RLIMIT_NOFILE) {
      const rlim_t quota = caller.authority().policy().descriptors;
      *into = {.rlim_cur = std::min(into->rlim_cur, quota),
               .rlim_max = std::min(into->rlim_max, quota)};
    }
    return result;
  });
}

/// The limits are the host's, so they can only be read.
Result changeLimit(Caller &caller, pid_t process, int resource, const Nullable<In<rlimit>> &wanted,
                   const Nullable<Out<rlimit>> &limit) {
  if (process != 0 || wanted)
    return -EPERM;
  return limit ? getLimit(caller, resource, *limit) : 0;
}

Result getProcessors(Caller &caller, pid_t /*thread*/, uint64_t size, Opaque mask) {
  const iovec into = check(caller.thread, Direction::Out, {.start = mask.pointer, .size = size});
  return hostCall(SYS_sched_getaffinity, 0, into.iov_len, into.iov_base);
}

/// The one disposition that Linux must know: whether a broken pipe ends the program.
Result setSignalAction(Caller & /*caller*/, int number, In<uintptr_t> handler) {
  if (number != SIGPIPE)
    return -EINVAL;
  std::ignore = std::signal(SIGPIPE, handler.value == 0 ? SIG_DFL : SIG_IGN);
  return 0;
}

using enum Admission;
constexpr std::array kRows{
    row<exitProcess>(SYS_exit_group, Free),
    row<setSignalAction>(SYS_rt_sigaction, ProgramOnly),
    row<getProcessId>(SYS_getpid, Syscall),
    row<forward<SYS_getuid>>(SYS_getuid, Syscall),
    row<forward<SYS_geteuid>>(SYS_geteuid, Syscall),
    row<forward<SYS_getgid>>(SYS_getgid, Syscall),
    row<forward<SYS_getegid>>(SYS_getegid, Syscall),
    row<getRandom>(SYS_getrandom, Syscall),
    row<getLimit>(SYS_getrlimit, Syscall),
    row<changeLimit>(SYS_prlimit64, Syscall),
    row<getProcessors>(SYS_sched_getaffinity, Syscall),
    row<forward<SYS_getppid>>(SYS_getppid, ByRule),
    row<forward<SYS_getpgrp>>(SYS_getpgrp, ByRule),
    row<describe<SYS_uname, utsname>>(SYS_uname, ByRule),
    row<describe<SYS_sysinfo, struct sysinfo>>(SYS_sysinfo, ByRule),
};

} // namespace

std::span<const Row> processCalls() { return kRows; }

} // namespace cheri::kernel
