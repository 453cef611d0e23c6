// A signal withdraws a system call that the broker has yet to take up. Unless the handler has
// `SA_RESTART`, the call would then fail with `EINTR`, even if it is `stat`. So every handler gets
// that flag, and the calls that Linux itself would have interrupted are made to fail here.
#include "interruptions.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "setup.h"

namespace cheri::helper {
namespace {

/// Linux passes all three to either kind of handler.
using Handler = void (*)(int, siginfo_t *, void *);

struct Interrupter {
  std::atomic<Handler> handler;
  std::atomic<int> flags;
};
constinit std::array<Interrupter, NSIG> interrupters{};

constexpr int kAddedFlags = SA_RESTART | SA_SIGINFO;
constexpr std::array<uint8_t, 2> kSystemCall{0x0f, 0x05};

bool canWaitOn(greg_t file) {
  struct stat status{};
  if (syscall(SYS_fstat, file, &status) != 0)
    return errno != EBADF;
  return !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISBLK(status.st_mode) &&
         (std::max(syscall(SYS_fcntl, file, F_GETFL), 0L) & O_NONBLOCK) == 0;
}

/// Whether it is a call in which the thread can wait for Linux, and not only for the broker.
bool isInterruptible(const greg_t *registers) {
  constexpr int kFutexWaitv = 449;
  const greg_t first = registers[REG_RDI];
  switch (registers[REG_RAX]) {
  case SYS_write:
  case SYS_writev:
    return first != STDOUT_FILENO && first != STDERR_FILENO && canWaitOn(first);
  case SYS_sendto:
    return registers[REG_R8] == 0 && canWaitOn(first);
  case SYS_read:
  case SYS_readv:
  case SYS_preadv2:
  case SYS_pwritev2:
  case SYS_recvfrom:
  case SYS_recvmsg:
  case SYS_recvmmsg:
  case SYS_accept:
  case SYS_accept4:
  case SYS_ioctl:
    return canWaitOn(first);
  case SYS_sendfile:
  case SYS_tee:
    return canWaitOn(first) || canWaitOn(registers[REG_RSI]);
  case SYS_splice:
    return canWaitOn(first) || canWaitOn(registers[REG_RDX]);
  case SYS_fcntl:
    return registers[REG_RSI] == F_SETLKW || registers[REG_RSI] == F_OFD_SETLKW;
  case SYS_flock:
    return (registers[REG_RSI] & (LOCK_NB | LOCK_UN)) == 0;
  case SYS_futex: {
    // Linux always starts a wait for a priority-inheriting lock again.
    const auto operation = static_cast<int>(registers[REG_RSI]) & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
  }
  case kFutexWaitv:
    return true;
  default:
    return false;
  }
}

void interrupt(int signal, siginfo_t *info, void *context) {
  greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
  // Linux has moved the thread back to its `syscall`, which left the next address in RCX. A thread
  // that was about to repeat a call looks the same, and the signal could as well have come in it.
  if (const KeptErrno kept;
      registers[REG_RCX] == registers[REG_RIP] + std::ssize(kSystemCall) &&
      std::memcmp(at(registers[REG_RIP]), kSystemCall.data(), kSystemCall.size()) == 0 &&
      isInterruptible(registers)) {
    registers[REG_RIP] = registers[REG_RCX];
    registers[REG_RAX] = -EINTR;
  }
  interrupters[signal].handler.load()(signal, info, context);
}

} // namespace

int setAction(int signal, const struct sigaction *action, struct sigaction *previous) {
  if (signal <= 0 || signal >= NSIG)
    return CHERI_ORIGINAL(sigaction)(signal, action, previous);
  Interrupter &kept = interrupters[signal];
  const Handler earlier = kept.handler;
  const int earlierFlags = kept.flags;
  struct sigaction given{};
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
      action->sa_sigaction != interrupt && (action->sa_flags & SA_RESTART) == 0) {
    kept.handler = action->sa_sigaction;
    kept.flags = action->sa_flags;
    given = *action;
    given.sa_sigaction = interrupt;
    given.sa_flags |= kAddedFlags;
    action = &given;
  }
  const int result = CHERI_ORIGINAL(sigaction)(signal, action, previous);
  if (result == 0 && previous != nullptr && previous->sa_sigaction == interrupt) {
    previous->sa_sigaction = earlier;
    previous->sa_flags = (previous->sa_flags & ~kAddedFlags) | (earlierFlags & kAddedFlags);
  }
  return result;
}

} // namespace cheri::helper
