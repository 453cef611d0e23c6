// What the two kinds of visit share.
#pragma once

#include "sandbox/sandbox_state.h"

namespace cheri {

/// Recursion in the host would otherwise run out in the middle of a shallow, correct call.
inline constexpr uint64_t kStackToEnter = 16 << 10;

/// The thread has taken `seat`, and is in no other.
[[gnu::always_inline]] inline void startUsualVisit(Seat &seat, const SandboxState &sandbox,
                                                   HostThread &host) {
  poke(seat.epoch, sandbox.shared.epoch());
  host.visit = &seat.usualVisit;
}

/// The visit's pins are over.
[[gnu::always_inline]] inline void finishUsualVisit(Seat &seat, HostThread &host) {
  host.visit = nullptr;
  poke(seat.visitsEnded, seat.visitsEnded + 1);
  seat.occupancy.leave(Activity::Idle);
}

} // namespace cheri
