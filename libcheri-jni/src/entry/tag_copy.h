// Moves tags along with the bytes of a `memmove`.
#pragma once

#include "sandbox/seat.h"

namespace cheri {

/// Moves the tags of a range from the shadow `origin` to the shadow `target`.
void moveTags(const Seat &seat, const Shadow &target, uint64_t to, const Shadow &origin,
              uint64_t from, uint64_t size);

/// As `abi::Context::copyTags`, within the region. It takes no lock, so a signal may unwind it.
void copyTags(const Seat &seat, uint64_t to, uint64_t from, uint64_t size);

} // namespace cheri
