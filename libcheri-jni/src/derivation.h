// The operations behind <cheriintrin.h>. As on CHERI, a derivation that would add rights, or that
// changes a sealed capability, gives a result with no tag.
#pragma once

#include "cheri/machine_calls.h"
#include "thread_state.h"

namespace cheri {

uint64_t fieldOf(const ThreadState &thread, Word capability, uint64_t field);
Word newSealingKey(ThreadState &thread);

/// `operation` is one of those from `CHERI_MACHINE_SET_BOUNDS` on.
Word derive(ThreadState &thread, CheriMachineCall operation, Word parent, Word operand);

} // namespace cheri
