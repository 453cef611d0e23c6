// `malloc` and its family for one thread: the heap, and the sweeps that it needs.
#pragma once

#include "sandbox/seat.h"

namespace cheri {

/// Puts a descriptor in the thread's cache, sweeping if it is time to. False if there is none.
[[nodiscard]] bool ensureDescriptor(Seat &seat);

/// These throw `Fault` for anything but the start of a live block, or null.
[[nodiscard]] Word allocate(Seat &seat, const Heap::Request &request);
[[nodiscard]] Word reallocate(Seat &seat, Word block, uint64_t size);
[[nodiscard]] uint64_t usableSize(const Seat &seat, Word block);
void free(Seat &seat, Word block);
/// Tells the host that `size` bytes did not fit, unless no quota could allow them.
void reportMemoryFull(Sandbox &sandbox, uint64_t size);

} // namespace cheri
