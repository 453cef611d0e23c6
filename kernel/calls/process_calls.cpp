// The process's identity, limits, randomness and end.

#include <dlfcn.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <csignal>

#include "cheri/format.h"
#include "gate/buffers.h"

namespace cheri::kernel {
namespace {

Result exitProcess(Caller &caller, int status) {
  if (caller.isProgram())
    _exit(status);
  throw Fault(FaultKind::Abort,
              cheri::format("exit({}) was called; a sandbox cannot end its host", status));
}

Result getProcessId(Caller & /*caller*/) {
  // No sandbox runs in a forked child.
  static const pid_t kProcess = getpid();
  return kProcess;
}

/// For a call that takes a process's ID. Other processes are out of sight.
template <long kNumber> Result askAboutSelf(Caller &caller, pid_t process) {
  return process == 0 || process == getProcessId(caller) ? hostCall(kNumber, 0) : -ESRCH;
}

Result getPriority(Caller &caller, int kind, pid_t process) {
  if (kind != PRIO_PROCESS || (process != 0 && process != getProcessId(caller)))
    return -ESRCH;
  return hostCall(SYS_getpriority, kind, process);
}

template <long kNumber>
Result getIds(Caller & /*caller*/, Out<uint32_t> real, Out<uint32_t> effective,
              Out<uint32_t> saved) {
  std::array<uint32_t, 3> ids{};
  orThrow(hostCall(kNumber, ids.data(), &ids[1], &ids[2]));
  real.store(ids[0]);
  effective.store(ids[1]);
  saved.store(ids[2]);
  return 0;
}

Result getGroups(Caller &caller, int count, Opaque groups) {
  if (count < 0)
    return -EINVAL;
  const iovec into = check(caller.thread, Direction::Out,
                           {.start = groups.pointer, .size = count * sizeof(gid_t)});
  return hostCall(SYS_getgroups, count, into.iov_base);
}

Result getProcessor(Caller & /*caller*/, const Nullable<Out<unsigned>> &processor,
                    const Nullable<Out<unsigned>> &node) {
  std::array<unsigned, 2> place{};
  orThrow(hostCall(SYS_getcpu, place.data(), &place[1], nullptr));
  if (processor)
    processor->store(place[0]);
  if (node)
    node->store(place[1]);
  return 0;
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
      const rlim_t quota = caller.fileDescriptors().end();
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

Result findClass(Caller &caller, Opaque address, const OutBytes &into) {
  const abi::Class &layout = caller.thread.sandbox().sandboxClass().layout();
  const abi::Tag tag = address.pointer.word().tag;
  Dl_info file{};
  if (tag < abi::kFirstStaticTag ||
      (tag - abi::kFirstStaticTag) / abi::kTagStride >=
          layout.functions.size + layout.objects.size ||
      dladdr(&layout, &file) == 0)
    return -ENOENT;
  const size_t size = std::strlen(file.dli_fname) + 1;
  if (size > into.size())
    return -ENAMETOOLONG;
  std::memcpy(into.data(), file.dli_fname, size);
  return 0;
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
    row<findClass>(CHERI_GATE_FIND_CLASS, Free),
    row<getProcessId>(SYS_getpid, Syscall),
    row<forward<SYS_getuid>>(SYS_getuid, Syscall),
    row<forward<SYS_geteuid>>(SYS_geteuid, Syscall),
    row<forward<SYS_getgid>>(SYS_getgid, Syscall),
    row<forward<SYS_getegid>>(SYS_getegid, Syscall),
    row<getRandom>(SYS_getrandom, Syscall),
    row<getLimit>(SYS_getrlimit, Syscall),
    row<changeLimit>(SYS_prlimit64, Syscall),
    row<getProcessors>(SYS_sched_getaffinity, Syscall),
    // Callers, musl among them, use what these give without looking for an error.
    row<forward<SYS_getppid>>(SYS_getppid, Syscall),
    row<forward<SYS_getpgrp>>(SYS_getpgrp, Syscall),
    row<askAboutSelf<SYS_getpgid>>(SYS_getpgid, Syscall),
    row<askAboutSelf<SYS_getsid>>(SYS_getsid, Syscall),
    row<getIds<SYS_getresuid>>(SYS_getresuid, Syscall),
    row<getIds<SYS_getresgid>>(SYS_getresgid, Syscall),
    row<getGroups>(SYS_getgroups, Syscall),
    row<getPriority>(SYS_getpriority, Syscall),
    row<getProcessor>(SYS_getcpu, Syscall),
    row<forward<SYS_sched_get_priority_min, int>>(SYS_sched_get_priority_min, Syscall),
    row<forward<SYS_sched_get_priority_max, int>>(SYS_sched_get_priority_max, Syscall),
    row<describe<SYS_sysinfo, struct sysinfo>>(SYS_sysinfo, Syscall),
    // It gives the machine's name.
    row<describe<SYS_uname, utsname>>(SYS_uname, ByRule),
};

} // namespace

std::span<const Row> processCalls() { return kRows; }

} // namespace cheri::kernel
