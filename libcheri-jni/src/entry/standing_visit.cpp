// Between stays, the seat is idle and reserved as after any usual visit. What stands is the
// thread's own: its ticket, and `HostThread::standing`.
#include "cheri/standing_visit.h"

#include <memory>
#include <new>

#include "arch/x86_64/processor.h"
#include "arch/x86_64/registers.h"
#include "entry/usual_visit.h"
#include "fault/aftermath.h"
#include "fault/run.h"

namespace cheri {
namespace {

static_assert(StandingVisit::kMostSeals <= PrivateSeals::kFirstCapacity);

static_assert(sizeof(Run) <= sizeof(HostThread::Standing::run));

Run &standingRun(HostThread &host) {
  return *std::launder(reinterpret_cast<Run *>(host.standing.run.data()));
}

/// Sets up what an uneventful call leaves as it is.
[[gnu::always_inline]] inline void prepareStay(HostThread &host, Seat &seat) {
  new (host.standing.run.data()) Run(seat);
  seat.shortCutNote = host.standing.note;
  seat.privateSeals.clear();
  seat.recentBlocks.restart(seat.cache.tags);
}

} // namespace

[[gnu::always_inline]] bool StandingVisit::begin(Sandbox &entered, Ticket ticket) noexcept {
  SandboxState &sandbox = stateOf(entered);
  host_ = PerThread<HostThread>::findInTable();
  if (host_ == nullptr || host_->visit != nullptr)
    return false;
  Seat *seat = sandbox.hintFor(*host_).load(std::memory_order_acquire);
  if (seat == nullptr || !seat->occupancy.retake(Activity::Idle, *host_))
    return false;

  HostThread::Standing &standing = host_->standing;
  standing.stackLimit = seat->context().nativeStackLimit + kStackToEnter;
  // Either this sees that the sandbox is being superseded, or the one who does that sees this.
  host_->ticket = static_cast<uint64_t>(ticket);
  if (sandbox.isBeingSuperseded() || !seat->suitsUsualVisits ||
      arch::stackPointer() < standing.stackLimit) [[unlikely]] {
    giveUpTicket();
    seat->occupancy.leave(Activity::Idle);
    return false;
  }
  standing.sandbox = &sandbox;
  thread_ = standing.seat = seat;
  standing.note = nullptr;
  prepareStay(*host_, *seat);
  startUsualVisit(*seat, sandbox, *host_);
  return true;
}

[[gnu::always_inline]] void StandingVisit::setNote(void *note) const {
  host_->standing.note = seatOf(thread()).shortCutNote = note;
}

[[gnu::always_inline]] bool StandingVisit::find(Ticket ticket) noexcept {
  host_ = PerThread<HostThread>::findInTable();
  return host_ != nullptr && host_->holds(static_cast<uint64_t>(ticket)) &&
         arch::stackPointer() >= host_->standing.stackLimit;
}

[[gnu::always_inline]] void *StandingVisit::note() const { return host_->standing.note; }
[[gnu::always_inline]] void *StandingVisit::hostNote() const { return host_->note; }
[[gnu::always_inline]] Sandbox *StandingVisit::sandbox() const { return host_->standing.sandbox; }

[[gnu::always_inline]] bool StandingVisit::resume(Ticket ticket) noexcept {
  HostThread &host = *host_;
  Seat *seat = host.standing.seat;
  const Sandbox *entered = sandbox();
  if (!Occupancy::retakeByTicket(&seat->occupancy, static_cast<uint64_t>(ticket), host))
      [[unlikely]]
    return false;
  thread_ = seat;
  startUsualVisit(*seat, stateOf(*entered), host);
  seat->recentBlocks.restartWithoutBatches(seat->cache.tags);
  return true;
}

[[gnu::always_inline]] Pointer StandingVisit::seal(uint32_t index, SealType type,
                                                   Payload payload) const {
  return Pointer(seatOf(thread()).privateSeals.sealOnTop(index, type, payload));
}

[[gnu::always_inline]] Word StandingVisit::call(const abi::Function &function,
                                                const Word *arguments) noexcept {
  HostThread &host = *host_;
  Run &run = standingRun(host);
  Seat &seat = seatOf(thread());
  host.run = &run;
  seat.nativeTop = addressOf(__builtin_frame_address(0));
  const Word result =
      arch::enter(&seat.context(), function.code, arguments, function.invoker, &run.landing, &host);
  host.moveTo(Place::Host);
  host.run = nullptr;
  // Reading it back spares the call a register.
  thread_ = host.standing.seat;
  seatOf(thread()).nativeTop = 0;
  return result;
}

[[gnu::always_inline]] bool StandingVisit::wasUneventful() const {
  const Run &run = standingRun(*host_);
  return !run.isEventful && (run.locksTaken | seatOf(thread()).privateMemory.liveCount()) == 0 &&
         !host_->alert.load(std::memory_order_relaxed);
}

[[gnu::always_inline]] void StandingVisit::rest() const noexcept {
  finishUsualVisit(seatOf(thread()), *host_);
}

[[gnu::always_inline]] Word StandingVisit::settle(Word result) const {
  Run &run = standingRun(*host_);
  return needsSettling(run) ? cheri::settle(run, run.seat.stack.top, result) : result;
}

[[gnu::always_inline]] void StandingVisit::end() const noexcept {
  Seat &seat = seatOf(thread());
  std::destroy_at(&standingRun(*host_));
  prepareStay(*host_, seat);
  seat.endPins(0);
  finishUsualVisit(seat, *host_);
}

[[gnu::always_inline]] bool StandingVisit::anyRevoked() const {
  return stateOf(*sandbox()).shared.anyRevoked();
}

[[gnu::always_inline]] void StandingVisit::collectRevoked() const noexcept {
  [[clang::noinline]] stateOf(*sandbox()).shared.collect();
}

[[gnu::always_inline]] bool StandingVisit::holdsTicket() const { return !host_->holds(0); }
[[gnu::always_inline]] void StandingVisit::giveUpTicket() const { host_->voidTicket(); }

} // namespace cheri
