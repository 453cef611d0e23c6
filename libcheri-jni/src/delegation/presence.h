// What other threads can see of a seat: enough to tell whether it may still hold what is revoked.
#pragma once

#include <atomic>
#include <cstdint>

#include "delegation/occupancy.h"
#include "delegation/tripwires.h"
#include "platform/host_thread.h"

namespace cheri {

/// Only the thread in the seat writes the counts.
struct Presence {
  /// The latest epoch at which it held no bounds, span or delegation.
  uint64_t epoch = 0;
  uint64_t visitsEnded = 0;
  Occupancy occupancy;
  uint64_t resumptions = 0;
  /// How many of its visits were made from a service that is not parked.
  uint32_t borrowers = 0;
  HostThread *host = nullptr;
  /// Owned. Null while the sandbox has had only one seat.
  std::atomic<Tripwires *> tripwires = nullptr;
  /// Links the list that the shared capabilities keep.
  Presence *earlier = nullptr;
  /// An epoch at which it was found in sandboxed code, and so held no span or delegation.
  uint64_t computingAt = 0;
};

} // namespace cheri
