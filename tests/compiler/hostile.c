// C that lies to the optimiser or reaches around the checks. Honest bugs are in faults.c.
// NOLINTBEGIN: every case is a deliberate attack.
#include "cases.h"

#include <alloca.h>
#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

static volatile long sink;
static volatile int zero, one = 1, sixteen = 16;
static volatile long far = 1L << 32;
static char global[16];

// Assumptions.

CASE(false_assumption, BOUNDS) {
  const int index = sixteen;
  __builtin_assume(index >= 0 && index < 16);
  global[index] = 1;
}
CASE(false_alignment, BOUNDS) {
  char *odd = __builtin_assume_aligned((char *)malloc(16) + 15 * one, 16);
  sink = *(long *)odd;
}
CASE(false_dereferenceability, BOUNDS) {
  char *block = malloc(1);
  __builtin_assume_dereferenceable(block, 64);
  sink = block[63];
}
CASE(false_separate_storage, BOUNDS) {
  int index = 0, *volatile hidden = &index, *alias = hidden;
  __builtin_assume_separate_storage(&index, alias);
  *alias = 16;
  global[index] = 1;
}
CASE(switch_with_unreachable_default, ABORT) {
  switch (sixteen) {
  case 0:
    sink = 3;
    break;
  case 1:
    sink = 9;
    break;
  case 2:
    sink = 4;
    break;
  case 3:
    sink = 7;
    break;
  default:
    __builtin_unreachable();
  }
}
CASE(index_whose_signed_sum_overflows, BOUNDS) {
  const int index = INT_MAX * one;
  if (index >= 0 && index + one < 16)
    global[(unsigned)index + one] = 1;
  global[index] = 1;
}
CASE(loop_whose_stride_wraps, BOUNDS) {
  char *block = malloc(16);
  for (unsigned long step = 0; step <= 4UL * one; step++)
    block[step << 62] = 1;
}
CASE(loop_that_claims_to_be_parallel, BOUNDS) {
  int *next = calloc(64, sizeof *next);
#pragma clang loop vectorize(assume_safety)
  for (int index = 1; index < 64 * one; index++)
    next[index] = next[index - 1] + 1;
  global[next[16]] = 1;
}
CASE(index_from_a_float_out_of_range, BOUNDS) { global[(int)(1e30 * one)] = 1; }
CASE(index_from_leading_zeroes_of_zero, BOUNDS) {
  static char table[32];
  table[__builtin_clz(zero)] = 1;
}

// Aliases.

OPAQUE static void throughRestricted(int *restrict index, int *restrict same) {
  *index = 0;
  *same = 16;
  global[*index] = 1;
}
CASE(false_restrict, BOUNDS) {
  int index;
  throughRestricted(&index, &index);
}
OPAQUE static void throughPunned(int *index, short *same) {
  *index = 0;
  *same = 16;
  global[*index] = 1;
}
CASE(false_strict_aliasing, BOUNDS) {
  int index;
  throughPunned(&index, (short *)&index);
}
CASE(pointer_overwritten_as_data, BOUNDS) {
  char *volatile pointer = global;
  ((volatile unsigned char *)&pointer)[4 * one] ^= 1;
  *pointer = 1;
}
char smallObject[16];
extern char largerAlias[4096] __attribute__((alias("smallObject")));
CASE(alias_that_is_larger, BOUNDS) { largerAlias[100] = 1; }
const char constantObject[16] = "a";
extern char writableAlias[16] __attribute__((alias("constantObject")));
CASE(alias_that_is_writable, PERMISSION) { writableAlias[0] = 1; }
long oneParameter(long value) { return value; }
double otherTypes(double) __attribute__((alias("oneParameter")));
CASE(alias_with_other_types, SEAL) { sink = otherTypes(1); }
extern char codeAsData[16] __asm__("oneParameter");
CASE(function_declared_as_data, SEAL) { codeAsData[0] = 0xc3; }
void dataAsCode(void) __asm__("smallObject");
CASE(data_declared_as_function, PERMISSION) { dataAsCode(); }
extern char __executable_start[] __attribute__((weak)),
    _GLOBAL_OFFSET_TABLE_[] __attribute__((weak));
CASE(weak_symbol_of_the_native_linker, TAG) {
  sink = __executable_start[0] + _GLOBAL_OFFSET_TABLE_[0];
}
int gnu_get_libc_version(void) __attribute__((weak));
CASE(weak_symbol_of_the_host, TAG) { sink = gnu_get_libc_version(); }

// Attributes.

OPAQUE static long fourth(const long array[static 4]) { return array[3]; }
CASE(false_static_bound, BOUNDS) { sink = fourth(malloc(8)); }
OPAQUE __attribute__((alloc_size(1), malloc, returns_nonnull)) static char *tooSmall(size_t size) {
  return malloc(size / 2);
}
CASE(false_allocation_size, BOUNDS) { tooSmall(32)[31] = 1; }
OPAQUE __attribute__((const)) static int freesAnyway(void *block) {
  free(block);
  return 0;
}
CASE(false_const_attribute, REVOKED) {
  volatile int *block = calloc(1, 4);
  const int before = *block;
  sink = before + freesAnyway((void *)block) + *block;
}
OPAQUE __attribute__((nonnull)) static void storeUnlessNull(int *pointer) { *pointer = 1; }
CASE(false_nonnull, TAG) { storeUnlessNull((int *)(long)zero); }
static char *volatile kept;
OPAQUE static void keepsAnyway(__attribute__((noescape)) char *pointer) { kept = pointer; }
OPAQUE static void lend(void) {
  char local[16];
  keepsAnyway(local);
}
CASE(false_noescape, REVOKED) {
  lend();
  *kept = 1;
}
OPAQUE __attribute__((no_sanitize("address", "bounds"), disable_sanitizer_instrumentation, optnone,
                      no_stack_protector, nocf_check)) static void
unchecked(void) {
  global[sixteen] = 1;
}
CASE(attributes_that_turn_checks_off, BOUNDS) { unchecked(); }
OPAQUE __attribute__((no_split_stack, leaf, nothrow)) static long leafAnyway(long depth) {
  [[clang::musttail]] return leafAnyway(depth + one);
}
CASE(endless_tail_calls, STACK_OVERFLOW) { sink = leafAnyway(0); }
CASE(local_that_asks_to_stay_uninitialised, TAG) {
  char *volatile pointer __attribute__((uninitialized));
  *pointer = 1;
}

// Builtins.

CASE(walk_up_from_the_frame_address, BOUNDS) { ((void **)__builtin_frame_address(0))[1] = 0; }
CASE(store_through_the_return_address, TAG) { *(char *)__builtin_return_address(0) = 0; }
CASE(past_end_of_alloca, BOUNDS) { ((volatile char *)alloca(sixteen))[16] = 1; }
CASE(non_temporal_store_past_end, BOUNDS) { __builtin_nontemporal_store(1L, (long *)global + 2); }
CASE(inline_copy_past_end, BOUNDS) { __builtin_memcpy_inline(global, malloc(32), 32); }
CASE(copy_that_overstates_its_object, BOUNDS) {
  __builtin___memcpy_chk(global, malloc(32), 2 * sixteen, -1);
}
CASE(copy_whose_length_wraps, BOUNDS) { memmove(global + 8, global, -(size_t)one * 4); }
CASE(overflow_result_past_end, BOUNDS) { __builtin_add_overflow(one, one, (int *)global + 4); }
CASE(misaligned_atomic, ABORT) {
  __atomic_fetch_add((__int128 *)((char *)malloc(32) + one), 1, __ATOMIC_SEQ_CST);
}
CASE(lane_far_outside_a_vector, OK) {
  volatile long __attribute__((vector_size(16))) lanes = {1, 2};
  lanes[far] = 3;
  EXPECT(lanes[far + 1] == 2);
}
CASE(goto_to_a_function, ABORT) {
  void *volatile targets[] = {&&first, &&second, (void *)oneParameter};
  goto *targets[2 * one];
first:
  sink = 1;
second:
  sink = 2;
}
OPAQUE static long throughRegisterArea(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  arguments->gp_offset = 0;
  return va_arg(arguments, long);
}
CASE(variadics_from_the_register_area, TAG) { sink = throughRegisterArea(1, 1L); }

// Calls.

OPAQUE static void storeThrough(char *pointer) { *pointer = 1; }
CASE(integer_for_a_pointer, TAG) { ((void (*)(long))storeThrough)(0x7f0000001000 * one); }
struct Large {
  long words[64];
};
OPAQUE static long lastOf(struct Large value) { return value.words[63]; }
CASE(short_object_for_a_structure_by_value, BOUNDS) { sink = ((long (*)(void *))lastOf)(global); }
OPAQUE static struct Large makeLarge(void) { return (struct Large){.words[63] = one}; }
CASE(short_object_for_a_result, BOUNDS) { ((void (*)(void *))makeLarge)(global); }
CASE(variadic_function_called_as_fixed, SEAL) { sink = ((long (*)(int))throughRegisterArea)(1); }
OPAQUE static void nothing(void) { sink = (long)malloc(16); }
CASE(result_of_a_function_that_has_none, TAG) { *((char *(*)(void))nothing)() = 1; }
CASE(function_moved_to_another, SEAL) {
  volatile long distance = (char *)nothing - (char *)unchecked;
  ((void (*)(void))((char *)unchecked + distance))();
}

// Jumps.

static jmp_buf target;
CASE(jump_through_zeroes, TAG) { longjmp(target, 1); }
CASE(jump_through_a_bytewise_copy, TAG) {
  jmp_buf copy;
  if (setjmp(target))
    return;
  for (size_t index = 0; index < sizeof copy; index++)
    ((volatile char *)copy)[index] = ((volatile char *)target)[index];
  longjmp(copy, 1);
}
OPAQUE static void armOrJump(int jump) {
  if (jump)
    longjmp(target, 1);
  if (setjmp(target))
    exit(0);
}
CASE(jump_to_an_earlier_call_of_a_live_function, REVOKED) {
  armOrJump(zero);
  armOrJump(one);
}
static void *jumpAway(void *unused) { longjmp(target, 1); }
CASE(jump_to_another_thread, ABORT) {
  pthread_t thread;
  if (setjmp(target))
    return;
  pthread_create(&thread, NULL, jumpAway, NULL);
  pthread_join(thread, NULL);
}
CASE(index_changed_between_setjmp_and_longjmp, BOUNDS) {
  volatile int index = 0;
  const int again = setjmp(target);
  global[index] = 1;
  index = 16;
  if (!again)
    longjmp(target, 1);
}

// Frames.

CASE(frames_whose_sizes_wrap_in_sum, STACK_OVERFLOW) {
#define HUGE(name)                                                                                 \
  char name[1L << 60];                                                                             \
  kept = name;
#define FOUR(name) HUGE(name##1) HUGE(name##2) HUGE(name##3) HUGE(name##4)
  FOUR(a) FOUR(b) FOUR(c) FOUR(d)
}
CASE(array_whose_size_wraps, STACK_OVERFLOW) {
  volatile long array[(1UL << 61) + one];
  array[0] = 1;
}
CASE(hugely_aligned_local, STACK_OVERFLOW) {
  _Alignas(1 << 28) char first[16], second[16];
  kept = first;
  kept = second;
}
CASE(endless_alloca, STACK_OVERFLOW) {
  for (;;)
    kept = alloca(sixteen);
}

// The sysroot's own ways out.

CASE(unknown_operation_of_the_machine, ABORT) { __cheri_host(CHERI_SERVICE_MACHINE, 9999); }
CASE(free_of_a_global_through_the_host, PERMISSION) { __cheri_host(CHERI_SERVICE_FREE, 0, global); }
CASE(member_longer_than_its_object, BOUNDS) {
  char *wide =
      __cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_NARROW_TO_MEMBER, global + 1, -1L);
  wide[15] = 1;
}
CASE(member_before_its_object, BOUNDS) {
  *(char *)__cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_NARROW_TO_MEMBER, global - one,
                                8L) = 1;
}
CASE(member_of_a_function, SEAL) {
  sink = *(char *)__cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_NARROW_TO_MEMBER,
                                       nothing, 8L);
}
CASE(unwinding_with_nothing_raised, ABORT) { __cheri_unwind(); }
// NOLINTEND
