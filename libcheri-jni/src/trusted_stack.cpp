#include "trusted_stack.h"

#include <algorithm>

#include "cheri/format.h"
#include "sandbox_state.h"
#include "watchdog.h"

namespace cheri {
namespace {

/// With no lock, if the state that this thread used last is still its own.
ThreadState &takeState(SandboxState &sandbox, HostThread &host) {
  ThreadState *thread = sandbox.hintFor(host).load(std::memory_order_acquire);
  if (thread != nullptr && peek(thread->hostId) == host.id &&
      (thread->occupancy.retake(Activity::Idle, host) ||
       thread->occupancy.take(Activity::Idle, host))) [[likely]] {
    if (thread->hostId == host.id) [[likely]]
      return *thread;
    thread->occupancy.restore(Activity::Idle);
  }
  [[clang::noinline]] return sandbox.admit(host);
}

[[gnu::cold, gnu::noinline]] void collectGrants(Grants &grants) { grants.collect(); }

[[gnu::noinline]] int64_t deadlineAfter(std::chrono::nanoseconds timeout) {
  // This starts the watchdog while failing to is still simple.
  watchdog::wake();
  const int64_t time = now();
  return time + std::min<int64_t>(timeout.count(), kNoDeadline - time);
}

} // namespace

Visit::Visit(Sandbox &entered, Timed timed)
    : outer_(nullptr), deadline_(kNoDeadline), entry_(Entry::Usual) {
  SandboxState &sandbox = stateOf(entered);
  HostThread *host = HostThread::find();
  if (host == nullptr || host->visit != nullptr || sandbox.options.timeout.count() > 0)
      [[unlikely]] {
    begin(entered, timed);
    return;
  }
  ThreadState *thread = sandbox.hintFor(*host).load(std::memory_order_acquire);
  if (thread == nullptr || !thread->occupancy.retake(Activity::Idle, *host)) [[unlikely]]
    [[clang::noinline]] thread = &takeState(sandbox, *host);
  poke(thread->epoch, sandbox.grants.epoch());
  thread->depth = 1;
  thread_ = thread;
  host->visit = this;
  if (sandbox.isRetired) [[unlikely]]
    host->alert = true;
}

Visit::~Visit() {
  if (entry_ != Entry::Usual) [[unlikely]] {
    end();
    return;
  }
  ThreadState &thread = stateOf(*thread_);
  Grants &grants = thread.owner.grants;
  thread.host->visit = nullptr;
  thread.privateSeals.clear();
  thread.privateMemory.revokeFrom(1);
  poke(thread.visitsEnded, thread.visitsEnded + 1);
  thread.depth = 0;
  thread.occupancy.leave(Activity::Idle);
  if (grants.anyRevoked()) [[unlikely]]
    collectGrants(grants);
}

void Visit::begin(Sandbox &entered, Timed timed) {
  entry_ = Entry::Other;
  SandboxState &sandbox = stateOf(entered);
  HostThread &host = HostThread::get();
  if (sandbox.options.timeout.count() > 0 && timed == Timed::Yes) [[unlikely]]
    deadline_ = deadlineAfter(sandbox.options.timeout);

  ThreadState *thread = nullptr;
  if (host.visit != nullptr) [[unlikely]]
    thread = TrustedStack::stateIn(host, sandbox);
  if (thread == nullptr) [[likely]] {
    thread = &takeState(sandbox, host);
    thread->noteEpoch();
  } else if (thread->occupancy.glance() != Activity::Busy) {
    entry_ = Entry::FromOutside;
    thread->resume();
  } else {
    ++thread->borrowers;
  }
  ++thread->depth;
  thread_ = thread;
  seals_ = thread->privateSeals.push();
  outer_ = std::exchange(host.visit, this);

  if (sandbox.isRetired) [[unlikely]]
    host.alert = true;
  if (deadline_ != kNoDeadline) [[unlikely]] {
    TrustedStack::publishDeadline(host);
    watchdog::wake();
  }
}

void Visit::end() {
  ThreadState &thread = stateOf(*thread_);
  HostThread &host = *thread.host;
  Grants &grants = thread.owner.grants;
  host.visit = outer_;
  if (deadline_ != kNoDeadline) [[unlikely]]
    TrustedStack::publishDeadline(host);
  thread.privateSeals.pop(seals_);
  thread.privateMemory.revokeFrom(thread.depth);
  poke(thread.visitsEnded, thread.visitsEnded + 1);

  if (--thread.depth == 0) [[likely]]
    thread.occupancy.leave(Activity::Idle);
  else if (entry_ == Entry::FromOutside)
    thread.occupancy.leave(Activity::Parked);
  else
    --thread.borrowers;
  if (grants.anyRevoked()) [[unlikely]]
    collectGrants(grants);
}

void TrustedStack::publishDeadline(HostThread &host) {
  int64_t earliest = kNoDeadline;
  for (const Visit *visit = host.visit; visit != nullptr; visit = visit->outer_)
    earliest = std::min(earliest, visit->deadline_);
  // Only a new deadline has to be seen by a watchdog that is falling asleep.
  if (earliest == kNoDeadline)
    host.deadline.store(earliest, std::memory_order_release);
  else
    host.deadline = earliest;
}

Stop TrustedStack::stopFor(const ThreadState &thread) {
  if (thread.busError != 0)
    return Stop::BusError;
  if (thread.owner.isRetired)
    return Stop::Retired;
  const int64_t time = now();
  for (const Visit *visit = thread.host->visit; visit != nullptr; visit = visit->outer_)
    if (visit->thread_ == &thread && visit->deadline_ <= time)
      return Stop::Timeout;
  return Stop::None;
}

void TrustedStack::checkStop(ThreadState &thread) {
  HostThread &host = *thread.host;
  host.alert = false;
  bool due = host.deadline <= now();
  for (const Visit *visit = host.visit; visit != nullptr && !due; visit = visit->outer_) {
    const ThreadState &each = stateOf(*visit->thread_);
    due = each.busError != 0 || each.owner.isRetired;
  }
  if (due)
    host.alert = true;

  switch (stopFor(thread)) {
  case Stop::None:
    return;
  case Stop::BusError:
    // The mapping may no longer be the file's, so the sandbox cannot continue.
    thread.owner.retire("a mapped file was cut short");
    throw Fault(FaultKind::Bounds,
                cheri::format("access at {:#x}, past the end of a mapped file: it has shrunk, or "
                              "could not be read or written",
                              std::exchange(thread.busError, 0)));
  case Stop::Retired:
    throw Fault(FaultKind::Reset,
                "the sandbox was reset during this call: " + thread.owner.retirementReason());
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
