// Bugs, written plainly enough that an optimiser could see them and delete them.
// NOLINTBEGIN: every case is a deliberate bug.
#include "cases.h"

#include <fenv.h>
#include <immintrin.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

static volatile long sink;
static volatile int zero, one = 1, sixteen = 16;
static char global[16];
static const int kTable[4] = {1, 2, 3, 4};
static _Thread_local char threadLocal[16];

CASE(heap_store_past_end, BOUNDS) {
  char *block = malloc(16);
  block[16] = 1;
  free(block);
}
CASE(heap_load_before_start, BOUNDS) { sink = ((char *)malloc(16))[-1]; }
CASE(heap_wide_load_straddles_end, BOUNDS) { sink = *(long *)((char *)malloc(15) + 8); }
CASE(heap_far_into_neighbour, BOUNDS) {
  char *first = malloc(16), *second = malloc(16);
  volatile long distance = second - first;
  first[distance] = 1;
}
CASE(address_that_wraps, BOUNDS) {
  char *block = malloc(16);
  volatile uintptr_t distance = UINTPTR_MAX - 3 - (uintptr_t)block;
  sink = *(long *)(block + distance);
}
CASE(local_dead_store_at_constant_index, BOUNDS) {
  char local[16];
  local[16] = 1;
}
CASE(local_dead_store_at_variable_index, BOUNDS) {
  char local[16];
  local[sixteen] = 1;
}
CASE(local_dead_store_before_exit, BOUNDS) {
  char local[16];
  local[sixteen] = 1;
  exit(0);
}
CASE(local_load_before_start, BOUNDS) {
  char local[16] = {0};
  sink = local[-1];
}
static void put(int *array, int index) { array[index] = 1; }
CASE(local_overflow_seen_after_inlining, BOUNDS) {
  int local[4];
  put(local, 4);
  sink = local[0];
}
CASE(local_overflow_in_unrolled_loop, BOUNDS) {
  int local[4];
  for (int index = 0; index <= 4; index++)
    local[index] = index;
  sink = local[2];
}
CASE(global_store_past_end, BOUNDS) { global[16] = 1; }
CASE(global_load_before_start, BOUNDS) { sink = global[-1]; }
CASE(constant_load_past_end, BOUNDS) { sink = kTable[4]; }
CASE(chosen_constant_load_far_away, BOUNDS) { sink = (one ? "ab" : "cde")[(long)sixteen << 36]; }
CASE(thread_local_past_end, BOUNDS) { threadLocal[sixteen] = 1; }
CASE(array_of_variable_length, BOUNDS) {
  char array[sixteen];
  array[16] = 1;
}
CASE(last_iteration_of_versioned_loop, BOUNDS) {
  const int count = 1000 * one;
  int *block = malloc(count * sizeof *block);
  for (int index = 0; index <= count; index++)
    block[index] = index;
}
CASE(downward_loop, BOUNDS) {
  const int count = 1000 * one;
  int *block = malloc(count * sizeof *block);
  for (int index = count - 1; index >= -1; index--)
    block[index] = index;
}
CASE(masked_index_larger_than_table, BOUNDS) {
  const unsigned mask = 31 * one;
  char *table = calloc(31, 1);
  long sum = 0;
  for (unsigned index = 0; index < 1000u * one; index++)
    sum += table[index * index * index & mask];
  sink = sum;
}
CASE(last_member_of_merged_check, BOUNDS) {
  volatile struct {
    int first, second, third;
  } *record = malloc(8);
  record->first = record->second = 0;
  record->third = 1;
}
CASE(copy_past_end, BOUNDS) { memcpy(malloc(15), global, sixteen); }
CASE(fill_of_negative_size, BOUNDS) { memset(malloc(16), 0, -one); }
CASE(vector_load_past_end, BOUNDS) { sink = _mm_cvtsi128_si32(*(volatile __m128i_u *)malloc(15)); }
__attribute__((target("avx2"))) static void gather(const int *table) {
  sink = _mm_extract_epi32(_mm_i32gather_epi32(table, _mm_setr_epi32(0, 1, 2, 4 * one), 4), 3);
}
CASE(gathered_lane_past_end, BOUNDS) { gather(calloc(4, sizeof(int))); }
CASE(masked_lane_past_end, BOUNDS) {
  _mm_maskmoveu_si128(_mm_setzero_si128(), _mm_set1_epi8(-1), malloc(15));
}
CASE(atomic_past_end, BOUNDS) { __atomic_fetch_add((int *)malloc(4) + 1, 1, __ATOMIC_SEQ_CST); }
OPAQUE static long second(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  va_arg(arguments, long);
  return va_arg(arguments, long);
}
CASE(missing_variadic_argument, BOUNDS) { sink = second(1, 1L); }
CASE(tag_follows_integer_arithmetic, BOUNDS) {
  char *first = malloc(16), *second = malloc(16);
  volatile uintptr_t distance = second - first;
  *(char *)((uintptr_t)first + distance) = 1;
}

CASE(use_after_free, REVOKED) {
  int *block = malloc(16);
  block[0] = 1;
  free(block);
  block[0] = 2;
}
CASE(use_after_free_and_reuse, REVOKED) {
  char *block = malloc(16);
  free(block);
  for (int round = 0; round < 200000; round++)
    free(malloc(16));
  sink = (long)malloc(16);
  sink = *block;
}
CASE(free_inside_loop, REVOKED) {
  int *block = calloc(100, sizeof *block);
  for (int index = 0; index < 100; index++) {
    block[index] = index;
    if (index == sixteen)
      free(block);
  }
}
// These loops have no trip count, so they keep their checks, and may keep the bounds at hand.
OPAQUE static long skipZeroes(const char *bytes, long step) {
  long at = 0;
  for (long word = 0; word == 0; at += step)
    memcpy(&word, bytes + at, sizeof word);
  return at;
}
CASE(search_past_end, BOUNDS) { sink = skipZeroes(calloc(63, 1), 8 * one); }
CASE(search_before_start, BOUNDS) { sink = skipZeroes(calloc(64, 1), -one); }
CASE(search_in_block_smaller_than_a_step, BOUNDS) { sink = skipZeroes(calloc(3, 1), 0 * one); }
CASE(search_in_freed_block, REVOKED) {
  char *block = calloc(64, 1);
  free(block);
  sink = skipZeroes(block, one);
}
static atomic_int stage;
static void *freeWhenAsked(void *block) {
  while (stage == 0) {
  }
  free(block);
  stage = 2;
  return NULL;
}
OPAQUE static int advance(void) { return atomic_fetch_or(&stage, 1); }
CASE(loop_that_learns_of_a_free, REVOKED) {
  char *block = calloc(2, 1);
  pthread_t other;
  pthread_create(&other, NULL, freeWhenAsked, block);
  int at = 0;
  for (int seen = 0; seen < 2; at = block[at])
    seen = advance();
  sink = at;
}
#define AWAIT_FREE(name, barrier)                                                                  \
  OPAQUE static void name(char *block) {                                                           \
    int *plain = (int *)&stage;                                                                    \
    for (int at = 0, seen = 0; seen < 2; at = block[at], block[0] = at) {                          \
      barrier;                                                                                     \
      if ((seen = *plain) == 0)                                                                    \
        *plain = 1;                                                                                \
      barrier;                                                                                     \
    }                                                                                              \
  }
AWAIT_FREE(awaitWithFence, _mm_mfence())
AWAIT_FREE(awaitWithPause, __asm__ volatile("pause" :: : "memory"))
static void freeDuring(void (*loop)(char *)) {
  char *block = calloc(2, 1);
  pthread_t other;
  pthread_create(&other, NULL, freeWhenAsked, block);
  loop(block);
}
CASE(loop_that_learns_of_a_free_by_a_fence, REVOKED) { freeDuring(awaitWithFence); }
CASE(loop_that_learns_of_a_free_by_a_barrier, REVOKED) { freeDuring(awaitWithPause); }
CASE(double_free, REVOKED) {
  void *block = malloc(16);
  free(block);
  free(block);
}
static int *volatile escaped;
OPAQUE static void leak(void) {
  int local = 1;
  escaped = &local;
}
CASE(local_of_returned_function, REVOKED) {
  leak();
  sink = *escaped;
}
static jmp_buf target;
OPAQUE static void arm(void) { sink = setjmp(target); }
CASE(longjmp_to_returned_function, REVOKED) {
  arm();
  longjmp(target, 1);
}

CASE(null_store, TAG) { *(int *)0 = 1; }
CASE(null_call, TAG) { ((void (*)(void))0)(); }
CASE(invented_address, TAG) { sink = *(long *)0x7f0000001000; }
CASE(pointer_copied_by_bytes, TAG) {
  char *original = malloc(16), *copy;
  for (size_t index = 0; index < sizeof copy; index++)
    ((volatile char *)&copy)[index] = ((volatile char *)&original)[index];
  *copy = 1;
}
CASE(pointer_rebuilt_in_union, TAG) {
  char *original = malloc(16);
  union {
    unsigned char bytes[8];
    char *pointer;
  } rebuilt;
  for (int index = 0; index < 8; index++)
    rebuilt.bytes[index] = ((volatile unsigned char *)&original)[index];
  *rebuilt.pointer = 1;
}
CASE(uninitialised_pointer, TAG) {
  int *pointer;
  *pointer = 1;
}

CASE(store_to_literal, PERMISSION) { *(char *)"text" = 'T'; }
CASE(store_to_constant, PERMISSION) { *(int *)&kTable[1] = 0; }
CASE(store_to_constant_with_pointers, PERMISSION) {
  static const char *const kNames[] = {"a", "b"};
  ((const char **)kNames)[one] = "c";
}
CASE(wide_atomic_load_of_constant, PERMISSION) {
  static const __int128 kWide = 1;
  const __int128 *volatile address = &kWide;
  sink = __atomic_load_n(address, __ATOMIC_SEQ_CST);
}
CASE(call_to_data, PERMISSION) { ((void (*)(void))global)(); }

static long add(long left, long right) { return left + right; }
CASE(call_with_too_few_arguments, SEAL) { sink = ((long (*)(long))add)(1); }
CASE(call_with_other_types, SEAL) { sink = ((double (*)(double, double))add)(1, 2); }
CASE(call_into_middle_of_function, SEAL) {
  sink = ((long (*)(long, long))((char *)add + one))(1, 2);
}
CASE(load_of_code, SEAL) { sink = *(volatile char *)add; }

static int recurse(int depth) { return recurse(depth + 1) + 1; }
CASE(endless_recursion, STACK_OVERFLOW) { sink = recurse(0); }
CASE(huge_frame, STACK_OVERFLOW) {
  volatile char local[1L << 40];
  local[one] = 1;
}
CASE(huge_array, STACK_OVERFLOW) {
  volatile char array[-(size_t)sixteen];
  array[0] = 1;
}

CASE(division_by_zero, ARITHMETIC) { sink = 1 / zero; }
CASE(unused_division_by_constant_zero, ARITHMETIC) {
  int divisor = 0;
  (void)(one % divisor);
}
CASE(division_overflow, ARITHMETIC) { sink = (INT_MIN * one) / -one; }

CASE(unreachable_reached, ABORT) {
  if (one)
    __builtin_unreachable();
}
CASE(trap, ABORT) { __builtin_trap(); }
__attribute__((noreturn)) static void returnsAnyway(void) {}
CASE(noreturn_returns, ABORT) { returnsAnyway(); }

CASE(loop_that_runs_longer_under_another_rounding, BOUNDS) {
  static char steps[128];
  fesetround(FE_DOWNWARD);
  long index = 0;
  // To nearest, the sum gets there in 100 steps. Downward, it never moves.
  for (float sum = 0x1p24f; sum < 0x1p24f + 200; sum += 1.5f)
    ((volatile char *)steps)[index++] = 1;
}
CASE(bool_that_holds_more, BOUNDS) {
  char *pair = calloc(2, 1);
  volatile union {
    _Bool flag;
    unsigned char byte;
  } value = {.byte = 200};
  // Only the lowest bit of a bool counts, so this faults through the byte alone.
  sink = pair[value.flag] + pair[value.byte];
}
// NOLINTEND
