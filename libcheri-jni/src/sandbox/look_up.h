// Finds the live object at an address, as CHERI's default data capability would reach it.
#pragma once

#include "sandbox/seat.h"

namespace cheri {

/// No object, function or sealed reference is below this address.
inline constexpr uint64_t kLowestAddress = 1 << 16;

/// The tag of what is at `address`, or else `hint`.
Tag lookUp(Seat &seat, uint64_t address, Tag hint);
/// The thread-local that is at `address`, or null.
const abi::Object *threadLocalAt(SandboxState &sandbox, uint64_t address);

} // namespace cheri
