#include "trusted_stack.h"

#include <algorithm>

#include "cheri/format.h"
#include "sandbox_state.h"
#include "watchdog.h"

namespace cheri {
namespace {

/// The state that this thread used last, if that is still its own and can be had with no lock.
[[gnu::always_inline]] inline ThreadState *takeHinted(SandboxState &sandbox, HostThread &host) {
  ThreadState *thread = sandbox.hintFor(host).load(std::memory_order_acquire);
  if (thread == nullptr)
    return nullptr;
  // Only the thread to which a state is bound can have reserved it.
  if (thread->occupancy.retake(Activity::Idle, host)) [[likely]]
    return thread;
  return thread->takeIfBoundTo(host) ? thread : nullptr;
}

[[gnu::cold, gnu::noinline]] void collectGrants(Grants &grants) { grants.collect(); }

[[gnu::noinline]] int64_t deadlineAfter(std::chrono::nanoseconds timeout) {
  // This starts the watchdog while failing to is still simple.
  watchdog::wake();
  const int64_t time = now();
  return time + std::min<int64_t>(timeout.count(), kNoDeadline - time);
}

bool mustEnd(const VisitRecord &visit) {
  return stateOf(*visit.thread).owner.isRetired && !visit.isClosing;
}

} // namespace

[[gnu::always_inline]] Thread *PlainVisit::admit(Sandbox &entered) noexcept {
  SandboxState &sandbox = stateOf(entered);
  HostThread *host = HostThread::find();
  if (host == nullptr || host->visit != nullptr || sandbox.options.timeout.count() > 0) [[unlikely]]
    return nullptr;
  ThreadState *thread = takeHinted(sandbox, *host);
  if (thread == nullptr) [[unlikely]]
    return nullptr;
  if (sandbox.isSuperseded || !thread->resident->started) [[unlikely]] {
    thread->occupancy.leave(Activity::Idle);
    return nullptr;
  }
  poke(thread->epoch, sandbox.grants.epoch());
  host->visit = &thread->plainVisit;
  return thread;
}

[[gnu::always_inline]] PlainVisit::PlainVisit(Thread &admitted) noexcept : thread_(admitted) {
  stateOf(admitted).privateSeals.clear();
}

[[gnu::always_inline]] PlainVisit::~PlainVisit() {
  ThreadState &thread = stateOf(thread_);
  Grants &grants = thread.owner.grants;
  thread.host->visit = nullptr;
  thread.endPins(0);
  poke(thread.visitsEnded, thread.visitsEnded + 1);
  thread.occupancy.leave(Activity::Idle);
  if (grants.anyRevoked()) [[unlikely]]
    collectGrants(grants);
}

Visit::Visit(Sandbox &entered, Timed timed) {
  SandboxState &sandbox = stateOf(entered);
  HostThread &host = HostThread::get();
  const bool isClosing = timed == Timed::Closing;
  const std::chrono::nanoseconds timeout = isClosing ? kClosingTime : sandbox.options.timeout;
  const bool hasDeadline = timeout.count() > 0 && timed != Timed::No;
  const int64_t deadline = hasDeadline ? deadlineAfter(timeout) : kNoDeadline;

  ThreadState *thread = TrustedStack::stateIn(host, sandbox);
  if (thread == nullptr) {
    thread = takeHinted(sandbox, host);
    if (thread == nullptr)
      thread = &sandbox.admit(host);
    thread->noteEpoch();
    thread->privateSeals.clear();
  } else if (thread->occupancy.glance() != Activity::Busy) {
    from_ = From::Outside;
    thread->resume();
  } else {
    from_ = From::Service;
    ++thread->borrowers;
  }
  ++thread->depth;
  seals_ = thread->privateSeals.push();
  record_ = {thread, host.visit, deadline, isClosing};
  host.visit = &record_;

  if (sandbox.isRetired) [[unlikely]]
    host.alert = true;
  if (deadline != kNoDeadline) {
    TrustedStack::publishDeadline(host);
    watchdog::wake();
  }
}

Visit::~Visit() {
  ThreadState &thread = stateOf(*record_.thread);
  HostThread &host = *thread.host;
  Grants &grants = thread.owner.grants;
  host.visit = record_.outer;
  if (record_.deadline != kNoDeadline)
    TrustedStack::publishDeadline(host);
  thread.privateSeals.pop(seals_);
  thread.endPins(thread.depth--);
  poke(thread.visitsEnded, thread.visitsEnded + 1);

  if (from_ == From::Service)
    --thread.borrowers;
  else
    thread.occupancy.leave(from_ == From::Outside ? Activity::Parked : Activity::Idle);
  if (grants.anyRevoked()) [[unlikely]]
    collectGrants(grants);
}

void TrustedStack::publishDeadline(HostThread &host) {
  int64_t earliest = kNoDeadline;
  for (const VisitRecord *visit = host.visit; visit != nullptr; visit = visit->outer)
    earliest = std::min(earliest, visit->deadline);
  // Only a new deadline has to be seen by a watchdog that is falling asleep.
  if (earliest == kNoDeadline)
    host.deadline.store(earliest, std::memory_order_release);
  else
    host.deadline = earliest;
}

Stop TrustedStack::stopFor(const ThreadState &thread) {
  if (thread.busError != 0)
    return Stop::BusError;
  const int64_t time = now();
  for (const VisitRecord *visit = thread.host->visit; visit != nullptr; visit = visit->outer) {
    if (visit->thread != &thread)
      continue;
    if (mustEnd(*visit))
      return Stop::Retired;
    if (visit->deadline <= time)
      return Stop::Timeout;
    if (visit->isClosing)
      break;
  }
  return Stop::None;
}

void TrustedStack::checkStop(ThreadState &thread) {
  HostThread &host = *thread.host;
  host.alert = false;
  bool due = host.deadline <= now();
  for (const VisitRecord *visit = host.visit; visit != nullptr && !due; visit = visit->outer) {
    const ThreadState &each = stateOf(*visit->thread);
    due = each.busError != 0 || mustEnd(*visit);
  }
  if (due)
    host.alert = true;

  switch (stopFor(thread)) {
  case Stop::None:
    return;
  case Stop::BusError: {
    // The mapping may no longer be the file's, so no call can continue.
    const bool isFirst = thread.owner.supersede("a mapped file was cut short");
    thread.owner.retire({});
    throw Fault(FaultKind::Bounds,
                cheri::format("access at {:#x}, past the end of a mapped file: it has shrunk, or "
                              "could not be read or written",
                              std::exchange(thread.busError, 0)),
                {.supersededSandbox = isFirst});
  }
  case Stop::Retired:
    throw Fault(FaultKind::Reset,
                "the sandbox was reset during this call: " + thread.owner.reason());
  case Stop::Timeout:
    throw Fault(FaultKind::Timeout,
                cheri::format("the call ran for longer than its timeout of {} ms",
                              (thread.owner.options.timeout.count() + 999'999) / 1'000'000));
  }
}

void Thread::checkStop() {
  ThreadState &self = stateOf(*this);
  if (self.host->alert.load(std::memory_order_relaxed)) [[unlikely]]
    TrustedStack::checkStop(self);
}

} // namespace cheri
