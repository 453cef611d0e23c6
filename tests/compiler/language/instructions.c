// Vectors, inline assembly and arithmetic.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

#include <cpuid.h>
#include <immintrin.h>
#include <math.h>

__attribute__((target("avx2"))) static int firstLanes(const int *pair) {
  const __m128i mask = _mm_setr_epi32(-1, -1, 0, 0);
  const __m128i gathered =
      _mm_mask_i32gather_epi32(mask, pair, _mm_setr_epi32(1, 1, 999, -999), mask, 4);
  return _mm_cvtsi128_si32(_mm_add_epi32(_mm_maskload_epi32(pair, mask), gathered));
}
CASE(disabled_lanes_do_not_fault, OK) { EXPECT(firstLanes((int[]){3, 4}) == 7); }

CASE(misaligned_vectors_do_not_trap, OK) {
  char *bytes = calloc(32, 1);
  _mm_store_si128((__m128i *)(bytes + one), _mm_set1_epi8(2));
  EXPECT(bytes[0] == 0 && bytes[16] == 2);
}

CASE(assembly_idioms, OK) {
  unsigned word = 0x01020304 * one, a, b, c, d;
  int *chosen = boxed(1), *other = boxed(2);
  __asm__("bswap %0" : "+r"(word));
  __asm__("cmp %1, %2\n cmova %3, %0" : "+r"(chosen) : "r"(one), "r"(2), "r"(other));
  __asm__ volatile(".p2align 4" ::: "memory");
  __cpuid(1, a, b, c, d);
  EXPECT(word == 0x04030201 && *chosen == 2 && (d & bit_SSE2));
}

CASE(arithmetic_is_total, OK) {
  int exponent;
  EXPECT(1u << (33 * one) == 2);
  EXPECT(((__int128)one << 100) / 3 % 5 == 0);
  EXPECT(floor(2.5 * one) == 2 && fmod(7.0 * one, 4) == 3 &&
         __builtin_frexp(8.0 * one, &exponent) == 0.5);
}

CASE(sine_and_cosine_together, OK) {
  double sine, cosine;
  __builtin_sincos(one - 1, &sine, &cosine);
  EXPECT(sine == 0 && cosine == 1);
}
// NOLINTEND
