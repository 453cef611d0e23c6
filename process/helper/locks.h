// The locks that each thread holds, which decide whether a call can be abandoned.
#pragma once

#include <cstddef>

namespace cheri::helper {

size_t locksHeld();
/// Lets go of the thread's latest locks, as far as it can, until it holds only `count`.
void releaseLocksAfter(size_t count);

} // namespace cheri::helper
