// Lets Java see memory that is not in the heap: a variable, a stack, or one of the library's own
// mappings.
#pragma once

#include <cstdint>

namespace cheri::helper {

/// Whether a page is in a shared mapping.
bool isShared(uint64_t page);

/// Moves the pages into the memory file, at the offset that is their address. False if they cannot
/// be written, so that a copy will do. It faults for a writable mapping of another file.
[[nodiscard]] bool shareForGood(uint64_t address, uint64_t size);

/// For SIGSEGV: pages are read-only while they move. True if the store can be tried again.
bool waitIfBeingLent(uint64_t address);

} // namespace cheri::helper
