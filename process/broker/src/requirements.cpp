// Each thing that confinement needs of Linux is tried, since a container may filter what the
// version promises.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <system_error>
#include <thread>

#include "cheri/process/defaults.h"
#include "src/listener.h"

namespace cheri::process {
namespace {

/// It leaves a filter on the calling thread.
const char *missingFromSeccomp() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program{.len = 1, .filter = &allow};
  hostCall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const Result listener =
      hostCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
  if (listener == -EBUSY)
    return "a free seccomp listener: whatever runs this process has taken the only one";
  if (listener < 0)
    return "seccomp filters with user notification (Linux 5.9)";
  return Listener(HostFile(listener)).canAdd() ? nullptr : "SECCOMP_IOCTL_NOTIF_ADDFD (Linux 5.9)";
}

bool opens(Result result) { return result >= 0 && HostFile(result).number() >= 0; }

} // namespace

std::vector<std::string> missingForConfinement() {
  std::vector<std::string> missing;
  const auto need = [&](bool isThere, const char *what) {
    if (!isThere)
      missing.emplace_back(what);
  };
  const char *fromSeccomp = "room for another thread";
  try {
    std::thread([&] { fromSeccomp = missingFromSeccomp(); }).join();
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch): the phrase above stands.
  }
  need(fromSeccomp == nullptr, fromSeccomp);
  need(opens(hostCall(kPidfdOpen, getpid(), 0)), "pidfd_open (Linux 5.3)");
  need(opens(hostCall(SYS_memfd_create, "probe", 1)), "memfd_create");
  need(hostCall(SYS_access, "/proc/self/fd", R_OK) == 0, "a mounted /proc");
  need(!readWhole(AT_FDCWD, "/proc/sys/vm/memfd_noexec").starts_with('2'),
       "executable memory files: set vm.memfd_noexec to 1 or less");

  char byte = 0;
  const iovec range{.iov_base = &byte, .iov_len = 1};
  need(hostCall(SYS_process_vm_readv, getpid(), &range, 1, &range, 1, 0) == 1, "process_vm_readv");
  const std::string scope = readWhole(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope");
  need(!scope.starts_with('3') && (!scope.starts_with('2') || geteuid() == 0),
       "access to a child's memory: set kernel.yama.ptrace_scope to 1 or less");
  return missing;
}

} // namespace cheri::process
