// The operations behind <cheriintrin.h>. As on CHERI, a derivation that would add rights, or that
// changes a sealed capability, gives a result with no tag.
#pragma once

#include "cheri/machine_calls.h"
#include "sandbox/seat.h"

namespace cheri {

uint64_t fieldOf(const Seat &seat, Word capability, uint64_t field);
Word newSealingKey(Seat &seat);

/// `operation` is one of those from `CHERI_MACHINE_SET_BOUNDS` to `CHERI_MACHINE_UNSEAL`.
Word derive(Seat &seat, CheriMachineCall operation, Word parent, Word operand);

/// The source did not ask for this, so it never takes the tag away: `member` comes back as it is if
/// it cannot be narrowed, or if too many narrowed capabilities are alive.
Word narrowToMember(Seat &seat, Word member, uint64_t length);

/// The report that the arguments of `CHERI_MACHINE_OUTSIDE_MEMBER` describe.
Fault outsideMember(Seat &seat);

} // namespace cheri
