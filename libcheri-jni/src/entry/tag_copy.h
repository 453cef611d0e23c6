// Moves tags along with the bytes of a `memmove`.
#pragma once

#include "sandbox/seat.h"

namespace cheri {

/// As `abi::Context::copyTags`. It takes no lock, so a signal may unwind it.
void copyTags(const Seat &seat, uint64_t to, uint64_t from, uint64_t size);

} // namespace cheri
