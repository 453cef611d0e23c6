// The cast of an integer to a pointer.
#pragma once

#include "capability/stale_addresses.h"
#include "cheri/format.h"
#include "fault/diagnosis.h"
#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"

namespace cheri {

/// As `abi::Context::lookUp`. Throws `Fault` if the address is a handle from an earlier sandbox.
inline Tag cast(Seat &seat, uint64_t address, Tag hint) {
  const Tag tag = lookUp(seat, address, hint);
  if (tag == 0 && !seat.owner.uses(address) && stale::isHandle(address)) [[unlikely]]
    throw staleHandle(cheri::format("the cast of {:#x} to a pointer", address));
  return tag;
}

} // namespace cheri
