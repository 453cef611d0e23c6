// What the machine does about the state that an abandoned call has left.
#pragma once

#include "fault/run.h"

namespace cheri {

/// The one way out of a run that was abandoned or may be unsound, once its frames are gone.
/// `stackPointer` is that of the sandbox stack when it began. It gives the result if there is one.
/// Otherwise it deals with the call's locks and blocks, and throws the fault with its `aftermath`.
[[gnu::cold, gnu::noinline]] Word settle(Run &run, uint64_t stackPointer, Word result);

/// Whether that has anything to do.
inline bool needsSettling(const Run &run) {
  return run.ending || run.floats.isChanged() ||
         run.seat.host->alert.load(std::memory_order_relaxed);
}

} // namespace cheri
