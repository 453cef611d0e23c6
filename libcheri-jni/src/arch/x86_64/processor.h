// Single instructions that C++ has no name for.
#pragma once

#include <elf.h>
#include <emmintrin.h>

#include <cstdint>

namespace cheri::arch {

inline constexpr uint16_t kElfMachine = EM_X86_64;

/// For each turn of a loop that waits for another thread.
inline void relax() { __builtin_ia32_pause(); }

[[gnu::always_inline]] inline uint64_t stackPointer() {
  uint64_t value = 0;
  asm volatile("mov %%rsp, %0" : "=r"(value));
  return value;
}

using Bytes = uint8_t __attribute__((vector_size(16)));
using Lanes = int32_t __attribute__((vector_size(16)));

/// Eight bytes from any address, and then zeroes.
inline Bytes loadEightBytes(const void *from) { return Bytes(_mm_loadu_si64(from)); }

/// The high bit of each byte.
inline uint16_t highBits(Bytes bytes) { return _mm_movemask_epi8(__m128i(bytes)); }

/// One bit for each of 16 lanes, which are the results of comparisons.
inline unsigned trueLanes(Lanes a, Lanes b, Lanes c, Lanes d) {
  return _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(__m128i(a), __m128i(b)),
                                           _mm_packs_epi32(__m128i(c), __m128i(d))));
}

} // namespace cheri::arch
