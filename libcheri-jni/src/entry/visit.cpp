// A thread's way through a sandbox, in order: it enters, runs sandboxed code, and leaves.
#include <algorithm>
#include <cstddef>

#include "arch/x86_64/registers.h"
#include "cheri/format.h"
#include "entry/context_functions.h"
#include "entry/usual_visit.h"
#include "fault/aftermath.h"
#include "fault/run.h"
#include "fault/signals.h"
#include "platform/watchdog.h"
#include "sandbox/sandbox_state.h"

namespace cheri {

// Entering.

namespace {

/// Takes the seat that this thread used last, if that is still its own and needs no lock.
[[gnu::always_inline]] inline Seat *takeLastSeat(SandboxState &sandbox, HostThread &host) {
  Seat *seat = sandbox.hintFor(host).load(std::memory_order_acquire);
  if (seat == nullptr)
    return nullptr;
  // Only the thread to which a seat is bound can have reserved it.
  if (seat->occupancy.retake(Activity::Idle, host)) [[likely]]
    return seat;
  return seat->takeIfBoundTo(host) ? seat : nullptr;
}

/// The seat that the thread already has in this sandbox, for a visit further out; or null.
Seat *occupiedSeat(const SandboxState &sandbox, const HostThread &host) {
  for (const VisitRecord *visit = host.visit; visit != nullptr; visit = visit->outer)
    if (&visit->thread->sandbox() == &sandbox)
      return &seatOf(*visit->thread);
  return nullptr;
}

void publishDeadline(HostThread &host) {
  int64_t earliest = kNoDeadline;
  for (const VisitRecord *visit = host.visit; visit != nullptr; visit = visit->outer)
    earliest = std::min(earliest, visit->deadline);
  // Only a new deadline has to be seen by a watchdog that is falling asleep.
  if (earliest == kNoDeadline)
    host.deadline.store(earliest, std::memory_order_release);
  else
    host.deadline = earliest;
}

} // namespace

[[gnu::always_inline]] Thread *Visit::beginUsually(Sandbox &entered) noexcept {
  SandboxState &sandbox = stateOf(entered);
  HostThread *host = HostThread::find();
  if (host == nullptr || host->visit != nullptr || sandbox.options.timeout.count() > 0) [[unlikely]]
    return nullptr;
  Seat *seat = takeLastSeat(sandbox, *host);
  if (seat == nullptr) [[unlikely]]
    return nullptr;
  if (sandbox.isSuperseded || !seat->suitsUsualVisits) [[unlikely]] {
    seat->occupancy.leave(Activity::Idle);
    return nullptr;
  }
  host->voidTicket();
  startUsualVisit(*seat, sandbox, *host);
  seat->privateSeals.clear();
  return seat;
}

Thread *Visit::beginUnusually(Sandbox &entered, Timed timed) {
  SandboxState &sandbox = stateOf(entered);
  if (HostThread::find() == nullptr)
    prepareSignals();
  HostThread &host = HostThread::get();
  host.voidTicket();
  if (host.run != nullptr)
    host.run->isEventful = true;
  const bool isClosing = timed == Timed::Closing;
  const std::chrono::nanoseconds timeout = isClosing ? kClosingTime : sandbox.options.timeout;
  const bool hasDeadline = timeout.count() > 0 && timed != Timed::No;
  // This starts the watchdog while failing to is still simple.
  if (hasDeadline)
    watchdog::wake();
  const int64_t deadline = hasDeadline ? deadlineAfter(timeout) : kNoDeadline;

  Seat *seat = occupiedSeat(sandbox, host);
  if (seat == nullptr) {
    from_ = From::Nothing;
    seat = takeLastSeat(sandbox, host);
    if (seat == nullptr) {
      seat = &sandbox.admit(host);
      installFunctions(seat->context(), sandbox.code.layout, sandbox.options.jni);
    }
    seat->noteEpoch();
    seat->privateSeals.clear();
  } else if (seat->occupancy.glance() != Activity::Busy) {
    from_ = From::Outside;
    seat->resume();
  } else {
    from_ = From::Service;
    ++seat->borrowers;
  }

  seals_ = seat->privateSeals.push();
  pins_ = seat->privateMemory.mark();
  record_ = {seat, host.visit, deadline, isClosing};
  host.visit = &record_;
  if (sandbox.isRetired)
    host.alert = true;
  if (deadline != kNoDeadline) {
    publishDeadline(host);
    watchdog::wake();
  }
  return seat;
}

// Running.

namespace {

/// Takes the invoker's place when a stop may be due.
extern "C" [[gnu::used, gnu::cold]] Word cheriEnterAlerted(abi::Context *context, const void *code,
                                                           const Word *arguments,
                                                           abi::Invoker invoker) {
  Seat::of(context).host->run->enterSandbox();
  return invoker(context, code, arguments);
}

static_assert(offsetof(HostThread, place) == 0 && offsetof(HostThread, alert) == 1 &&
                  static_cast<uint8_t>(Place::Sandbox) == arch::kInSandbox,
              "as `arch::enter` expects");

[[noreturn, gnu::cold, gnu::noinline]] void refuseDeepEntry() {
  throw Fault(FaultKind::StackOverflow,
              "too little of the thread's stack is left to enter the sandbox: look for endless "
              "recursion, or give the thread a bigger stack",
              {.neverEntered = true});
}

/// What a run puts back when it ends. It starts as that of a thread which is in no sandbox.
struct Surroundings {
  /// Zero stands for the top of the stack.
  uint64_t stackPointer = 0;
  uint64_t nativeTop = 0;
  void *shortCutNote = nullptr;
  Run *run = nullptr;
  Place place = Place::Host;

  static Surroundings of(const Seat &seat) {
    return {seat.context().stackPointer, seat.nativeTop, seat.shortCutNote, seat.host->run,
            seat.host->place.load(std::memory_order_relaxed)};
  }
};

/// All sandboxed code runs under this. A fault of any kind comes back out of `arch::enter`.
[[gnu::always_inline]] inline Word runFunction(Seat &seat, const Surroundings outer,
                                               const abi::Function &function, const Word *arguments,
                                               void *note) {
  abi::Context &context = seat.context();
  const uint64_t frame = addressOf(__builtin_frame_address(0));
  if (frame < context.nativeStackLimit + kStackToEnter) [[unlikely]]
    refuseDeepEntry();
  Run run(seat);
  seat.host->run = &run;
  seat.shortCutNote = note;
  if (outer.nativeTop == 0) {
    seat.nativeTop = frame;
    seat.recentBlocks.restart(seat.cache.tags);
  }

  const Word result =
      arch::enter(&context, function.code, arguments, function.invoker, &run.landing, seat.host);

  HostThread &host = *seat.host;
  host.moveTo(outer.place);
  host.run = outer.run;
  seat.nativeTop = outer.nativeTop;
  seat.shortCutNote = outer.shortCutNote;
  if (needsSettling(run)) [[unlikely]]
    return settle(run, outer.stackPointer != 0 ? outer.stackPointer : seat.stack.top, result);
  return result;
}

/// An invoker reads one word for each parameter, whatever it was given.
bool isCallable(const abi::Function &function, size_t arguments) {
  for (size_t parameter = 0; parameter <= arguments; ++parameter)
    if (function.signature[parameter + 1] == '\0')
      return function.invoker != nullptr;
  return false;
}

void requireCallable(const abi::Function &function, size_t arguments) {
  if (!isCallable(function, arguments))
    throw Fault(FaultKind::Seal,
                cheri::format("'{}' cannot be called with {} arguments", function.name, arguments));
}

[[gnu::noinline]] void startThread(Seat &seat) {
  if (const abi::Function *entry = seat.owner.code.threadEntry; entry && seat.nativeTop == 0) {
    requireCallable(*entry, 0);
    runFunction(seat, Surroundings::of(seat), *entry, nullptr, nullptr);
  }
  seat.resident->started = true;
}

[[gnu::noinline]] Word startAndRun(Seat &seat, const abi::Function &function, const Word *arguments,
                                   void *note) {
  if (!seat.resident->started) [[unlikely]]
    startThread(seat);
  seat.suitsUsualVisits = seat.owner.options.timeout.count() <= 0;
  return runFunction(seat, Surroundings::of(seat), function, arguments,
                     seat.borrowers == 0 ? note : nullptr);
}

} // namespace

[[gnu::always_inline]] Word Visit::call(const abi::Function &function, const Word *arguments,
                                        void *note) const {
  if (isUsual_) [[likely]]
    return runFunction(seatOf(*thread_), {}, function, arguments, note);
  return startAndRun(seatOf(*thread_), function, arguments, note);
}

Word Thread::call(const abi::Function &function, std::span<const Word> arguments) {
  requireCallable(function, arguments.size());
  return startAndRun(seatOf(*this), function, arguments.data(), nullptr);
}

// Leaving.

namespace {

[[gnu::always_inline]] inline void collectRevoked(SharedCapabilities &shared) {
  if (shared.anyRevoked()) [[unlikely]]
    [[clang::noinline]] shared.collect();
}

} // namespace

[[gnu::always_inline]] Visit::~Visit() {
  if (!isUsual_) [[unlikely]] {
    endUnusually();
    return;
  }
  Seat &seat = seatOf(*thread_);
  seat.endPins(0);
  finishUsualVisit(seat, *seat.host);
  collectRevoked(seat.owner.shared);
}

void Visit::endUnusually() {
  Seat &seat = seatOf(*thread_);
  seat.host->visit = record_.outer;
  if (record_.deadline != kNoDeadline)
    publishDeadline(*seat.host);
  seat.privateSeals.pop(seals_);
  seat.endPins(pins_);
  poke(seat.visitsEnded, seat.visitsEnded + 1);
  if (from_ == From::Service)
    --seat.borrowers;
  else
    seat.occupancy.leave(from_ == From::Outside ? Activity::Parked : Activity::Idle);
  collectRevoked(seat.owner.shared);
}

} // namespace cheri
