// `malloc` and its family for one thread: the heap, and the sweeps that it needs.
#pragma once

#include "thread_state.h"

namespace cheri {

/// Puts a descriptor in the thread's cache, sweeping if it is time to. False if there is none.
[[nodiscard]] bool ensureDescriptor(ThreadState &thread);

/// These throw `Fault` for anything but the start of a live block, or null.
[[nodiscard]] Word allocate(ThreadState &thread, const Heap::Request &request);
[[nodiscard]] Word reallocate(ThreadState &thread, Word block, uint64_t size);
[[nodiscard]] uint64_t usableSize(const ThreadState &thread, Word block);
void free(ThreadState &thread, Word block);
void free(ThreadState &thread, const ClaimedBlock &block);
/// Tells the host that `size` bytes did not fit, unless no quota could allow them.
void reportMemoryFull(Sandbox &sandbox, uint64_t size);

} // namespace cheri
