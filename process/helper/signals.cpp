#include "signals.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>

#include "calls.h"
#include "frames.h"
#include "interruptions.h"
#include "lending.h"
#include "system_call_trap.h"
#include "window.h"

namespace cheri::helper {
namespace {

constexpr size_t kSignalStackSize = 256 << 10;
/// A report that hangs on a broken heap must not keep the process alive.
constexpr unsigned kLongestReportSeconds = 2;

/// The library can neither block these nor take them over.
constexpr std::array kReserved{SIGSEGV, SIGSYS, wire::kHaltSignal};
/// What it has asked for instead.
constinit std::array<struct sigaction, kReserved.size()> libraryActions{};

constinit thread_local void *signalStack = nullptr;
constinit thread_local bool isCrashing = false;
constinit std::atomic<bool> hasCrashed = false;

struct sigaction *libraryActionFor(int signal) {
  const auto *found = std::ranges::find(kReserved, signal);
  return found != kReserved.end() ? &libraryActions[found - kReserved.begin()] : nullptr;
}

void install(int signal, void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  // A handler may leave by a jump, which restores no mask.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  CHERI_ORIGINAL(sigaction)(signal, &action, nullptr);
}

const void *outermostFrame() { return Lane::find() != nullptr ? Lane::find()->call : nullptr; }

void describe(wire::Report &report, int signal, const siginfo_t &info, const ucontext_t &context) {
  const uint64_t address = addressOf(info.si_addr);
  const auto say = [&](const char *pattern, auto... values) {
    std::snprintf(report.message.data(), report.message.size(), pattern, values...);
  };
  const auto stack = static_cast<uint64_t>(context.uc_mcontext.gregs[REG_RSP]);
  if (signal == SIGABRT && lastWords() != nullptr)
    say("%s", lastWords());
  else if ((signal != SIGSEGV && signal != SIGBUS) || info.si_code <= 0)
    return;
  else if (info.si_code == SI_KERNEL)
    say("%s", "access through a value that is no address, as a freed object holds");
  else if (setup.arena.contains(address) || Window::isInView(address))
    say("access at %#" PRIx64 ", outside a Java array or buffer, or after its release", address);
  else if (address - stack + kPage < 16 * kPage)
    say("%s", "the stack has overflowed");
  else
    say("access at %#" PRIx64, address);
}

/// For a thread that will never go on, and is where no unwinder could follow it: just after a call
/// through a bad pointer, or in a linker's stub. The caller's address is then on top of the stack.
void moveToCaller(ucontext_t &context) {
  greg_t *registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = *at<greg_t>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += sizeof(greg_t);
}

/// Whether the next instruction is `jmp *offset(%rip)`, for which lld writes no unwind rules.
bool isInLinkersStub(const ucontext_t &context) {
  const auto *code = at<const uint8_t>(context.uc_mcontext.gregs[REG_RIP]);
  return code[0] == 0xff && code[1] == 0x25;
}

[[noreturn]] void endBy(int signal) {
  struct sigaction action{};
  action.sa_handler = SIG_DFL;
  CHERI_ORIGINAL(sigaction)(signal, &action, nullptr);
  raise(signal);
  _exit(128 + signal);
}

void onCrash(int signal, siginfo_t *info, void *interrupted) {
  static constinit std::atomic<int> firstSignal = 0;
  if (std::exchange(isCrashing, true))
    endBy(firstSignal);
  if (hasCrashed.exchange(true))
    stopForGood();
  firstSignal = signal;
  install(SIGALRM, [](int, siginfo_t *, void *) { endBy(firstSignal); });
  alarm(kLongestReportSeconds);

  auto &context = *static_cast<ucontext_t *>(interrupted);
  wire::Report &report = arenaHead().crash;
  report.thread = static_cast<int32_t>(syscall(SYS_gettid));
  describe(report, signal, *info, context);
  report.isWritten = 1;
  if (signal == SIGSEGV && info->si_addr == at(context.uc_mcontext.gregs[REG_RIP]))
    moveToCaller(context);
  writeFrames(report, &context, outermostFrame());
  endBy(signal);
}

/// False if the library has no handler.
bool passToLibrary(int signal, siginfo_t *info, void *context) {
  struct sigaction &kept = *libraryActionFor(signal);
  const struct sigaction action = kept;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || isCrashing)
    return false;
  if ((action.sa_flags & SA_RESETHAND) != 0)
    kept.sa_handler = SIG_DFL;
  if ((action.sa_flags & SA_SIGINFO) != 0)
    action.sa_sigaction(signal, info, context);
  else
    action.sa_handler(signal);
  return true;
}

void onBadAccess(int signal, siginfo_t *info, void *context) {
  constexpr greg_t kWasStore = 2;
  const uint64_t address = info->si_code > 0 && !isCrashing ? addressOf(info->si_addr) : 0;
  const bool isStore =
      (static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_ERR] & kWasStore) != 0;
  if (const KeptErrno kept;
      Window::serveAccess(address, isStore) || (isStore && waitIfBeingLent(address)))
    return;
  if (passToLibrary(signal, info, context))
    return;
  if (isStale(address))
    failForStaleHandle(address);
  onCrash(signal, info, context);
}

void onSystemCall(int signal, siginfo_t *info, void *context) {
  if (!serveTrappedCall(*info, *static_cast<ucontext_t *>(context)) &&
      !passToLibrary(signal, info, context))
    onCrash(signal, info, context);
}

void onHalt(int signal, siginfo_t *info, void *context) {
  const Lane *lane = Lane::find();
  if (info->si_pid == getpid() || lane == nullptr) {
    passToLibrary(signal, info, context);
    return;
  }
  auto &interrupted = *static_cast<ucontext_t *>(context);
  if (isInLinkersStub(interrupted))
    moveToCaller(interrupted);
  writeFrames(lane->mailbox.report, &interrupted, lane->call);
  lane->mailbox.report.isWritten = 1;
  stopForGood();
}

const sigset_t *withoutReserved(int how, const sigset_t *signals, sigset_t &copy) {
  if (signals == nullptr || how == SIG_UNBLOCK)
    return signals;
  copy = *signals;
  for (const int signal : kReserved)
    sigdelset(&copy, signal);
  return &copy;
}

sighandler_t setHandler(int signal, sighandler_t handler, int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  struct sigaction previous{};
  return ::sigaction(signal, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

} // namespace

void handleSignals() {
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP})
    install(signal, onCrash);
  install(SIGSEGV, onBadAccess);
  install(SIGSYS, onSystemCall);
  install(wire::kHaltSignal, onHalt);
}

void useSignalStack() {
  void *stack = mmap(nullptr, kSignalStackSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED)
    return;
  const stack_t description{signalStack = stack, 0, kSignalStackSize};
  sigaltstack(&description, nullptr);
}

void releaseSignalStack() {
  if (const stack_t none{nullptr, SS_DISABLE, 0};
      signalStack != nullptr && sigaltstack(&none, nullptr) == 0)
    munmap(std::exchange(signalStack, nullptr), kSignalStackSize);
}

void stopForGood() {
  for (;;)
    syscall(SYS_pause);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CHERI_EXPORT int sigaction(int signal, const struct sigaction *action,
                           struct sigaction *previous) noexcept {
  struct sigaction wanted = action != nullptr ? *action : decltype(wanted){};
  struct sigaction *kept = libraryActionFor(signal);
  if (kept == nullptr) {
    withoutReserved(SIG_BLOCK, &wanted.sa_mask, wanted.sa_mask);
    return setAction(signal, action != nullptr ? &wanted : nullptr, previous);
  }
  if (previous != nullptr)
    *previous = *kept;
  if (action != nullptr)
    *kept = wanted;
  return 0;
}

CHERI_EXPORT sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return setHandler(signal, handler, SA_RESTART);
}

/// What `signal` stands for in strict ISO C.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
CHERI_EXPORT sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return setHandler(signal, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

CHERI_EXPORT int siginterrupt(int signal, int interrupts) noexcept {
  struct sigaction action{};
  if (sigaction(signal, nullptr, &action) != 0)
    return -1;
  action.sa_flags = interrupts != 0 ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(signal, &action, nullptr);
}

CHERI_EXPORT int pthread_sigmask(int how, const sigset_t *signals, sigset_t *previous) noexcept {
  sigset_t copy;
  return CHERI_ORIGINAL(pthread_sigmask)(how, withoutReserved(how, signals, copy), previous);
}

CHERI_EXPORT int sigprocmask(int how, const sigset_t *signals, sigset_t *previous) noexcept {
  sigset_t copy;
  return CHERI_ORIGINAL(sigprocmask)(how, withoutReserved(how, signals, copy), previous);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace cheri::helper
