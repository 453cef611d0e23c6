// Limits that hold even while the processor runs ahead of a check that it has mispredicted. They go
// with the check, and do not replace it. In assembly, since a compiler would fold them into it.
#pragma once

#include <cstdint>

namespace cheri {

/// All ones if `value < limit`, and otherwise zero.
inline uint64_t maskIfBelow(uint64_t value, uint64_t limit) {
  uint64_t mask = 0;
  asm("cmp %2, %1\n sbb %0, %0" : "=r"(mask) : "r"(value), "re"(limit) : "cc");
  return mask;
}

/// `index` if it is below `size`, and otherwise zero.
inline uint64_t confine(uint64_t index, uint64_t size) { return index & maskIfBelow(index, size); }

/// All ones if `size` bytes at `address` lie between `base` and `end`, and otherwise zero.
inline uint64_t maskIfCovered(uint64_t base, uint64_t end, uint64_t address, uint64_t size) {
  return ~(maskIfBelow(address, base) | maskIfBelow(end, address) |
           maskIfBelow(end - address, size));
}

/// Nothing after this starts until every check before it has been decided.
inline void speculationBarrier() { asm volatile("lfence" ::: "memory"); }

} // namespace cheri
