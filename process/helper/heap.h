// The helper's `malloc`. Its memory is shared with the JVM, so a direct buffer over a block needs
// no copy, and neither does a JNI function that is given one.
#pragma once

#include "runs.h"

namespace cheri::helper {

/// Null if there is no room. `alignment` is a power of two.
void *allocate(size_t size, Quota quota, size_t alignment = 16);
void *allocateZeroed(size_t size);
/// A pointer that `allocate` did not give ends the process.
void release(void *block);
size_t usableSize(const void *block);

/// Gives back the blocks that the thread has cached, and caches no more.
void leaveHeap();

} // namespace cheri::helper
