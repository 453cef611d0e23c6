#include "fault/stops.h"

#include <utility>

#include "cheri/format.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

bool mustEnd(const VisitRecord &visit) {
  return stateOf(*visit.thread).owner.isRetired && !visit.isClosing;
}

} // namespace

Stop stopFor(const Seat &thread) {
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

void raiseStop(Seat &thread) {
  HostThread &host = *thread.host;
  host.alert = false;
  bool due = host.deadline <= now();
  for (const VisitRecord *visit = host.visit; visit != nullptr && !due; visit = visit->outer) {
    const Seat &each = stateOf(*visit->thread);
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
  Seat &self = stateOf(*this);
  if (self.host->alert.load(std::memory_order_relaxed)) [[unlikely]]
    raiseStop(self);
}

} // namespace cheri
