// Scans a sandbox's tags, to clear those that are revoked and to find what has leaked.
#pragma once

#include <optional>

#include "sandbox/seat.h"

namespace cheri {

/// What a sweep would cost, going by the last, as the number of frees that should pay for it. Needs
/// the heap's lock.
uint64_t sweepCost(SandboxState &sandbox);

/// Likewise for a sweep of the young descriptors. Nothing if there can be none now.
std::optional<uint64_t> youngSweepCost(SandboxState &sandbox);

/// A gradual sweep of a large heap does a part each time that it is asked for. `YoungOnly` is at
/// once, and frees no delegation's entry.
enum class Pace : uint8_t { Gradual, AtOnce, YoungOnly };

/// Lets other threads run on, so it sees their memory but not their registers. It does nothing
/// unless at least `worthwhile` of the heap's descriptors are in quarantine.
void sweepWhileRunning(Seat &seat, uint64_t worthwhile, Pace pace);

/// Forgets any gradual sweep that is under way, and which descriptors are young.
void abandonSweep(SandboxState &sandbox);

/// Sweeps if that is due before another delegation is added.
void makeRoomToShare(Seat &seat);

/// Revokes the derived capabilities that are out of use, if there are many. The caller holds no
/// span or delegation.
void collectDerived(Seat &seat);

} // namespace cheri
