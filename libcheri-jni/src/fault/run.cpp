#include "fault/run.h"

#include <string>

#include "fault/stops.h"

namespace cheri {

[[gnu::cold, gnu::noinline]] void Run::keepException() {
  seat.host->moveTo(Place::Host);
  std::optional<Fault> &fault = end().fault;
  try {
    throw;
  } catch (const Leave &leave) {
    end().result = leave.result;
    return;
  } catch (Fault &thrown) {
    fault = std::move(thrown);
  } catch (const std::exception &error) {
    fault.emplace(FaultKind::Abort, std::string("the runtime failed: ") + error.what());
  } catch (...) {
    fault.emplace(FaultKind::Abort, "the runtime failed");
  }
  recordFrames();
}

[[gnu::cold, gnu::noinline]] void Run::heedAlert() {
  seat.host->moveTo(Place::Machine);
  guard([this] {
    raiseStop(seat);
    return Word{};
  });
  seat.host->moveTo(Place::Sandbox);
}

} // namespace cheri
