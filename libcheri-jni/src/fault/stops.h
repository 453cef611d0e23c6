// Why a call must end although its code has done nothing wrong: a timeout, a reset or a lost file.
#pragma once

#include <cstdint>

#include "sandbox/seat.h"

namespace cheri {

enum class Stop : uint8_t { None, BusError, Retired, Timeout };

/// Why the calling thread's calls in one sandbox must end. Safe in a signal handler.
Stop stopFor(const Seat &seat);

/// Throws the fault for `stopFor`, and leaves the alert set only if some visit must still end.
[[gnu::noinline]] void raiseStop(Seat &seat);

} // namespace cheri
