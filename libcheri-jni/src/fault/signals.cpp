#include "fault/signals.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "cheri/lent_files.h"
#include "fault/run.h"
#include "fault/stops.h"
#include "heap/file_view.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// The JVM has its own handlers, and a process may hold several copies of this runtime.
struct sigaction previousBusAction;
struct sigaction previousIllegalAction;
struct sigaction previousStopAction;
constinit std::atomic<BusErrorHandler> hostsBusErrorHandler = nullptr;

bool passOn(const struct sigaction &action, int signal, siginfo_t *info, void *context) {
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
    return false;
  if ((action.sa_flags & SA_SIGINFO) != 0)
    action.sa_sigaction(signal, info, context);
  else
    action.sa_handler(signal);
  return true;
}

void passOnOrDie(const struct sigaction &action, int signal, siginfo_t *info, void *context) {
  if (passOn(action, signal, info, context))
    return;
  sigaction(signal, &action, nullptr);
  raise(signal);
}

/// Whether nothing but sandboxed frames would be lost by unwinding from here. Sandboxed code calls
/// `memcpy` and its like directly; they are leaves, so their return address is on top of the stack.
bool inSandboxedCode(const HostThread &host, arch::Interrupted registers) {
  if (host.place != Place::Sandbox)
    return false;
  const ClassState &code = host.run->seat.owner.code;
  return code.containsCode(registers.instruction()) || code.containsCode(registers.leafCaller());
}

/// Abandons the thread's run as soon as the handler returns.
void divert(HostThread &host, arch::Interrupted registers) {
  host.moveTo(Place::Host);
  host.run->recordFrames();
  registers.divertTo(host.run->landing);
}

void onStop(int signal, siginfo_t *info, void *context) {
  const arch::Interrupted registers(context);
  HostThread *host = HostThread::find();
  if (host != nullptr && host->place == Place::Sandbox) {
    const int error = errno;
    Seat &seat = host->run->seat;
    if (seat.borrowers == 0)
      poke(seat.computingAt, seat.owner.shared.epoch());
    seat.pause.obey();
    errno = error;
  }
  if (host != nullptr && inSandboxedCode(*host, registers) &&
      stopFor(host->run->seat) != Stop::None)
    divert(*host, registers);
  else
    passOn(previousStopAction, signal, info, context);
}

bool trip(const HostThread &host, uint64_t address) {
  for (const VisitRecord *visit = host.visit; visit != nullptr; visit = visit->outer)
    if (Tripwires *tripwires = seatOf(*visit->thread).tripwires;
        tripwires != nullptr && tripwires->trip(address))
      return true;
  return false;
}

bool isPinned(const SandboxState &sandbox, uint64_t address) {
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    if (each->privateMemory.delegates(address))
      return true;
  return false;
}

/// Puts a page where a file no longer has one.
bool replacePage(uint64_t address) {
  const uint64_t page = alignDown(address, kPage);
  return MappingLoan::restore(address) || overlayZeroes(page, bytesToReplace(page));
}

bool survive(HostThread &host, uint64_t address, arch::Interrupted registers) {
  if (host.run == nullptr)
    return false;
  Seat &seat = host.run->seat;
  const bool sandboxed = inSandboxedCode(host, registers);
  // Host code cannot be unwound, so it reads zeroes and the fault waits for the way back.
  if (!sandboxed) {
    const bool reachable = seat.owner.space.owns(address) || seat.owner.shared.delegates(address) ||
                           isPinned(seat.owner, address);
    if (!reachable || !replacePage(address))
      return false;
  }
  seat.busError = address;
  host.alert = true;
  if (sandboxed)
    divert(host, registers);
  return true;
}

void onBusError(int signal, siginfo_t *info, void *context) {
  const int error = errno;
  HostThread *host = HostThread::find();
  const uint64_t address = addressOf(info->si_addr);
  const arch::Interrupted registers(context);
  const BusErrorHandler hosts = hostsBusErrorHandler;
  const bool sandboxed = host != nullptr && host->place == Place::Sandbox;
  // A sandbox can put a file under memory that it has lent, and cut the file short. There is then
  // no call to end, and a borrower that cannot throw gets the bytes that were saved.
  const bool survived =
      info->si_code == BUS_ADRERR && ((host != nullptr && trip(*host, address)) ||
                                      (!sandboxed && hosts != nullptr && hosts(info, context)) ||
                                      (host != nullptr && survive(*host, address, registers)) ||
                                      (AddressSpace::isLent(address) && replacePage(address)));
  errno = error;
  if (!survived)
    passOnOrDie(previousBusAction, signal, info, context);
}

void onIllegalInstruction(int signal, siginfo_t *info, void *context) {
  const arch::Interrupted registers(context);
  HostThread *host = HostThread::find();
  if (host == nullptr || host->place != Place::Sandbox ||
      !host->run->seat.owner.code.containsCode(registers.instruction())) {
    passOnOrDie(previousIllegalAction, signal, info, context);
    return;
  }
  host->run->end().illegalInstruction = true;
  divert(*host, registers);
}

void install(int signal, void (*handler)(int, siginfo_t *, void *), struct sigaction &previous) {
  sigaction(signal, nullptr, &previous);
  struct sigaction action{};
  action.sa_sigaction = handler;
  // Without SA_RESTART, a blocked system call fails with EINTR.
  action.sa_flags = SA_SIGINFO;
  sigemptyset(&action.sa_mask);
  sigaddset(&action.sa_mask, stopSignal());
  sigaction(signal, &action, nullptr);
}

} // namespace

void prepareSignals() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    install(SIGBUS, onBusError, previousBusAction);
    install(SIGILL, onIllegalInstruction, previousIllegalAction);
    install(stopSignal(), onStop, previousStopAction);
  });
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGBUS);
  sigaddset(&signals, SIGILL);
  sigaddset(&signals, stopSignal());
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void setBusErrorHandler(BusErrorHandler handler) { hostsBusErrorHandler = handler; }

} // namespace cheri
