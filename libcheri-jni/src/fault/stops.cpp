#include "fault/stops.h"

#include <utility>

#include "cheri/format.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

bool mustEnd(const VisitRecord &visit) {
  return seatOf(*visit.thread).owner.isRetired && !visit.isClosing;
}

} // namespace

Stop stopFor(const Seat &seat) {
  if (seat.busError != 0)
    return Stop::BusError;
  const int64_t time = now();
  for (const VisitRecord *visit = seat.host->visit; visit != nullptr; visit = visit->outer) {
    if (visit->thread != &seat)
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

void raiseStop(Seat &seat) {
  HostThread &host = *seat.host;
  host.alert = false;
  bool due = host.deadline <= now();
  for (const VisitRecord *visit = host.visit; visit != nullptr && !due; visit = visit->outer) {
    const Seat &each = seatOf(*visit->thread);
    due = each.busError != 0 || mustEnd(*visit);
  }
  if (due)
    host.alert = true;

  switch (stopFor(seat)) {
  case Stop::None:
    return;
  case Stop::BusError: {
    // The mapping may no longer be the file's, so no call can continue.
    const bool isFirst = seat.owner.supersede("a mapped file was cut short");
    seat.owner.retire({});
    throw Fault(FaultKind::Bounds,
                cheri::format("access at {:#x}, past the end of a mapped file: it has shrunk, or "
                              "could not be read or written",
                              std::exchange(seat.busError, 0)),
                {.supersededSandbox = isFirst});
  }
  case Stop::Retired:
    throw Fault(FaultKind::Reset, "the sandbox was reset during this call: " + seat.owner.reason());
  case Stop::Timeout:
    throw Fault(FaultKind::Timeout,
                cheri::format("the call ran for longer than its timeout of {} ms",
                              (seat.owner.options.timeout.count() + 999'999) / 1'000'000));
  }
}

void Thread::checkStop() {
  Seat &self = seatOf(*this);
  if (self.host->alert.load(std::memory_order_relaxed)) [[unlikely]]
    raiseStop(self);
}

} // namespace cheri
