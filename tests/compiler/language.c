// Correct C that leans on the parts of the language which the compiler has to rework.
// NOLINTBEGIN: the casts and copies are the subject.
#include "cases.h"

#include <alloca.h>
#include <cpuid.h>
#include <immintrin.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

static volatile int one = 1;

static int *boxed(int value) {
  int *box = malloc(sizeof *box);
  *box = value;
  return box;
}

struct Pair {
  int *pointer;
  double real;
};
struct Large {
  int *pointers[5];
};
OPAQUE static double total(const char *kinds, ...) {
  va_list arguments, copy;
  va_start(arguments, kinds);
  va_copy(copy, arguments);
  double sum = 0;
  for (; *kinds; kinds++) {
    if (*kinds == 'i')
      sum += va_arg(copy, int);
    else if (*kinds == 'd')
      sum += va_arg(copy, double);
    else if (*kinds == 'L')
      sum += va_arg(copy, long double);
    else if (*kinds == 'w')
      sum += va_arg(copy, __int128);
    else if (*kinds == 'p')
      sum += *va_arg(copy, struct Pair).pointer;
    else
      sum += *va_arg(copy, struct Large).pointers[4];
  }
  return sum;
}
CASE(variadic_arguments_of_every_class, OK) {
  const struct Pair pair = {boxed(8), 0};
  const struct Large large = {{[4] = boxed(16)}};
  EXPECT(total("iLdplwpppii", 1, 2.0L, 4.0, pair, large, (__int128)32, pair, pair, pair, 1, 1) ==
         89);
}

// Each type is passed after every number of integers and of doubles, so that it falls in registers,
// in memory, and where only half of it would fit. What comes after it must be found too.
#define PASS(name, type, first, last)                                                              \
  OPAQUE static int read_##name(int before, ...) {                                                 \
    va_list arguments;                                                                             \
    va_start(arguments, before);                                                                   \
    int right = 1;                                                                                 \
    for (int index = 0; index < before; index++)                                                   \
      right &= va_arg(arguments, long) == 5 && va_arg(arguments, double) == 6;                     \
    const type value = va_arg(arguments, type);                                                    \
    return right && value first == 2 && value last == 2 + (&value first != (void *)&value last) && \
           va_arg(arguments, long) == 7 && va_arg(arguments, double) == 8;                         \
  }                                                                                                \
  static int pass_##name(void) {                                                                   \
    type value = {0};                                                                              \
    value last = 3, value first = 2;                                                               \
    return read_##name(0, value, 7L, 8.0) && read_##name(1, ONE, value, 7L, 8.0) &&                \
           read_##name(3, THREE, value, 7L, 8.0) && read_##name(4, THREE, ONE, value, 7L, 8.0) &&  \
           read_##name(5, THREE, ONE, ONE, value, 7L, 8.0) &&                                      \
           read_##name(7, THREE, THREE, ONE, value, 7L, 8.0) &&                                    \
           read_##name(9, THREE, THREE, THREE, value, 7L, 8.0);                                    \
  }
#define ONE 5L, 6.0
#define THREE ONE, ONE, ONE
#define PASS_ALIGNED(name, alignment, members, first, last)                                        \
  struct __attribute__((aligned(alignment))) name {                                                \
    members;                                                                                       \
  };                                                                                               \
  PASS(name, struct name, first, last)
PASS_ALIGNED(Longs, 16, long a; long b, .a, .b)
PASS_ALIGNED(Doubles, 16, double a; double b, .a, .b)
PASS_ALIGNED(Mixed, 16, double a; int b, .a, .b)
PASS_ALIGNED(Padded, 16, char a, .a, .a)
PASS_ALIGNED(Wide, 16, __int128 a, .a, .a)
PASS_ALIGNED(Floats, 4, float a[3], .a[0], .a[2])
PASS_ALIGNED(Line, 64, long a[8], .a[0], .a[7])
CASE(variadic_structures_of_every_alignment, OK) {
  EXPECT(pass_Longs());
  EXPECT(pass_Doubles());
  EXPECT(pass_Mixed());
  EXPECT(pass_Padded());
  EXPECT(pass_Wide());
  EXPECT(pass_Floats());
  EXPECT(pass_Line());
}
CASE(variadic_argument_missing_after_a_structure, BOUNDS) {
  EXPECT(total("pi", (struct Pair){boxed(8), 0}) == 0);
}

OPAQUE static struct Large shifted(struct Large value) {
  value.pointers[0] = value.pointers[4];
  value.pointers[4] = NULL;
  return value;
}
CASE(structures_by_value_are_copies, OK) {
  const struct Large original = {{[4] = boxed(7)}};
  EXPECT(*shifted(original).pointers[0] == 7 && *original.pointers[4] == 7);
}

typedef struct {
  union {
    double real;
    int *pointer;
  };
  long kind;
} Value;
OPAQUE static Value same(Value value) { return value; }
OPAQUE static double swap(Value *left, Value *right) {
  const Value held = *left;
  *left = *right;
  *right = held;
  return held.real;
}
CASE(unions_carry_pointers, OK) {
  Value (*volatile indirect)(Value) = same;
  Value values[2] = {{.pointer = boxed(3) - 100}, {.real = 1.5}};
  swap(&values[0], &values[1]);
  EXPECT(indirect(same(values[1])).pointer[100] == 3 && values[0].real == 1.5);
}

typedef struct {
  union {
    int small;
    float single;
    double real;
    int *pointer;
  };
  long kind;
} Mixed;
static Mixed choose(const Mixed *from, int how) {
  if (how == 0)
    return (Mixed){.small = one};
  if (how == 3)
    return from[one];
  if (how == 2)
    return (Mixed){.single = how};
  return *from;
}
OPAQUE static void assignChosen(Mixed *to, const Mixed *from, int how) { *to = choose(from, how); }
CASE(unions_with_narrow_members_stay_whole, OK) {
  const Mixed value = {.pointer = boxed(6), .kind = one};
  Mixed chosen[2];
  assignChosen(&chosen[0], &value, one);
  assignChosen(&chosen[1], &value, 2 * one);
  EXPECT(*chosen[0].pointer == 6 && chosen[1].single == 2);
}

OPAQUE static void relayMixed(Mixed *to, const Mixed *from) {
  Mixed passing = *from;
  if (passing.kind == 0)
    passing.small += one;
  else if (passing.kind == 2)
    passing.single *= 2;
  *to = passing;
}
CASE(unions_stay_whole_between_copies, OK) {
  Mixed from = {.pointer = boxed(6), .kind = one}, to;
  relayMixed(&to, &from);
  EXPECT(*to.pointer == 6);
}

typedef union {
  struct {
    long kind;
    int low, high;
  } numbers;
  struct {
    long kind;
    int *pointer;
  } boxed;
} Variant;
OPAQUE static void relayVariant(Variant *to, const Variant *from) {
  Variant passing = *from;
  if (passing.numbers.kind == 0)
    passing.numbers.high = passing.numbers.low;
  *to = passing;
}
CASE(unions_declared_with_narrow_members_first_stay_whole, OK) {
  Variant from = {.boxed = {one, boxed(6)}}, to;
  relayVariant(&to, &from);
  EXPECT(*to.boxed.pointer == 6);
}

OPAQUE static int relayBytes(void *to, const void *from) {
  _Alignas(8) unsigned char storage[24];
  memcpy(storage, from, sizeof storage);
  memcpy(to, storage, sizeof storage);
  return storage[9];
}
CASE(storage_of_bytes_stays_whole_when_one_is_read, OK) {
  int *from[3] = {boxed(1), boxed(2), boxed(3)}, *to[3];
  EXPECT(relayBytes(to, from) == (unsigned char)((uintptr_t)from[1] >> 8) && *to[1] == 2);
}

CASE(copies_carry_tags_at_any_alignment, OK) {
  int *original[3] = {boxed(1), boxed(2), boxed(3)};
  char *bytes = malloc(64);
  for (int skew = 0; skew < 8; skew++) {
    int **all = calloc(3, sizeof *all), *single;
    memcpy(bytes + skew, original, sizeof original * one);
    memcpy(all, bytes + skew, sizeof original);
    memcpy(&single, bytes + skew + 8, sizeof single);
    EXPECT(*all[0] + *all[2] + *single == 6);
  }
}

CASE(packed_pointers, OK) {
  volatile struct __attribute__((packed)) {
    char byte;
    int *first, *second;
  } *record = malloc(17);
  record->first = boxed(1);
  record->second = boxed(2);
  EXPECT(*record->first + *record->second == 3);
}

OPAQUE static int *fromHandle(long handle) {
  int *pointer;
  memcpy(&pointer, &handle, sizeof pointer);
  return pointer;
}
OPAQUE static int *fromUnion(long handle) {
  const union {
    long handle;
    int *pointer;
  } both = {handle};
  return both.pointer;
}
OPAQUE static long throughText(const void *pointer) {
  char text[32];
  sprintf(text, "%ld", (long)pointer);
  return atol(text);
}
CASE(integers_come_back_as_pointers, OK) {
  static int global[2] = {5, 6};
  int local[2] = {7, 8};
  EXPECT(*fromHandle(throughText(boxed(4))) == 4);
  EXPECT(*fromUnion(throughText(boxed(4))) == 4);
  EXPECT(*(int *)throughText(&global[1]) == 6);
  EXPECT(((int *)throughText(local + 2))[-1] == 8);
  EXPECT(*((int *(*)(int))throughText(boxed))(9) == 9);
}

CASE(low_bits_and_xor_lists, OK) {
  struct {
    uintptr_t tagged, both;
  } volatile *node = malloc(sizeof *node);
  int *left = boxed(1), *right = boxed(2);
  node->tagged = (uintptr_t)left | 3;
  node->both = (uintptr_t)left ^ (uintptr_t)right;
  EXPECT(*(int *)(node->tagged & ~(uintptr_t)3) == 1);
  EXPECT(*(int *)(node->both ^ (uintptr_t)left) == 2);
}

CASE(pointers_may_leave_their_object_and_return, OK) {
  int *volatile far = boxed(5) - 1000000;
  EXPECT(far[1000000] == 5);
  memcpy(NULL, far, one - 1);
}

static int calls;
static int counted(int *step) { return calls += *step; }
int unprototyped();
int unprototyped(int left, int right) { return left - right; }
CASE(calls_with_harmless_mismatches, OK) {
  void (*volatile ignoresResult)(void *) = (void (*)(void *))counted;
  int (*volatile passesMore)(long, int) = (int (*)(long, int))counted;
  int (*volatile oldStyle)() = unprototyped;
  ignoresResult(boxed(1));
  EXPECT(passesMore((long)boxed(2), 0) == 3 && oldStyle(5, 2) == 3);
}

static jmp_buf outer, inner;
OPAQUE static void descend(int depth, jmp_buf to) {
  volatile char frame[100];
  frame[depth] = 1;
  if (depth == 0)
    longjmp(to, 7);
  descend(depth - 1, to);
}
OPAQUE static void passOver(void) {
  if (setjmp(inner) == 0)
    descend(3, inner);
  descend(3, outer);
}
CASE(longjmp_unwinds_frames, OK) {
  volatile int rounds = 0;
  char array[10 * one];
  array[9] = 3;
  const int value = setjmp(outer);
  // More stack than there is, unless each jump gives it back.
  if (++rounds < 100000)
    passOver();
  EXPECT(value == 7 && array[9] == 3);
}

CASE(computed_goto, OK) {
  static void *const kSteps[] = {&&add, &&twice, &&add, &&done};
  static const int kOffsets[] = {&&add - &&add, &&done - &&add};
  int value = 0, next = one - 1;
  goto *(&&add + kOffsets[next++]);
add:
  value += 1;
  goto *kSteps[next++];
twice:
  value *= 2;
  goto *kSteps[next++];
done:
  EXPECT(value == 3);
}

CASE(arrays_of_variable_length_are_given_back, OK) {
  char *kept = alloca(one);
  *kept = 1;
  for (int round = 0; round < 1000; round++) {
    volatile int array[25000 * one];
    array[24999] = round;
  }
  EXPECT(*kept == 1);
}

CASE(arrays_of_variable_length_have_several_dimensions, OK) {
  const int rows = 3 * one;
  const int columns = 5 * one;
  double matrix[rows][columns];
  double copy[rows][columns];
  matrix[2 * one][4 * one] = 1.5;
  memcpy(copy, matrix, sizeof matrix);
  EXPECT(copy[2 * one][4 * one] == 1.5);
}

CASE(locals_start_as_zero_and_keep_their_alignment, OK) {
  _Alignas(256) volatile char aligned[3];
  int scalar;
  volatile uintptr_t address = (uintptr_t)aligned;
  EXPECT(address % 256 == 0 && aligned[one] == 0 && scalar == 0);
}

static _Atomic(int *) shared;
static _Thread_local int mine = 5;
static _Thread_local const char *greeting = "hello";
static void *exchangeOften(void *start) {
  mine += *(int *)start;
  for (int round = 0; round < 50000; round++) {
    int *expected = atomic_exchange(&shared, boxed(1));
    mine += *expected - 1;
    atomic_compare_exchange_strong(&shared, &expected, boxed(1));
    mine += *expected + *atomic_load(&shared) - 2;
  }
  return boxed(mine + greeting[4]);
}
CASE(atomic_pointers_and_thread_locals, OK) {
  shared = boxed(1);
  int start = 2;
  pthread_t other;
  void *result;
  EXPECT(pthread_create(&other, NULL, exchangeOften, &start) == 0);
  EXPECT(*(int *)exchangeOften(&(int){1}) == 6 + 'o');
  EXPECT(pthread_join(other, &result) == 0 && *(int *)result == 7 + 'o');
}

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

OPAQUE static long sumBefore(const int *values, long most) {
  long sum = 0;
  for (long index = 0; index < most && values[index] != 0; index++)
    sum += values[index];
  return sum;
}
CASE(loops_that_stop_early_do_not_fault, OK) {
  EXPECT(sumBefore((int[]){1, 2, 0}, 1000 * one) == 3);
  EXPECT(sumBefore(NULL, one - 1) == 0);
}

static void setFlag(void *flag) { *(int *)flag = 1; }
CASE(threads_may_start_at_void_functions, OK) {
  int flag = 0;
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, (void *(*)(void *))setFlag, &flag) == 0);
  EXPECT(pthread_join(thread, NULL) == 0 && flag == 1);
}

OPAQUE static void swapPairs(void *left, void *right) {
  unsigned __int128 held;
  memcpy(&held, left, sizeof held);
  memcpy(left, right, sizeof held);
  memcpy(right, &held, sizeof held);
}
CASE(copies_through_wide_integers_carry_tags, OK) {
  int *boxes[4] = {boxed(1), boxed(2), boxed(3), boxed(4)};
  swapPairs(boxes, boxes + 2);
  EXPECT(*boxes[0] == 3 && *boxes[3] == 2);
}

CASE(sine_and_cosine_together, OK) {
  double sine, cosine;
  __builtin_sincos(one - 1, &sine, &cosine);
  EXPECT(sine == 0 && cosine == 1);
}

OPAQUE static int spilled(double real, long a, long b, long c, long d, long e, int *box) {
  return (int)real + a + b + c + d + e + *box;
}
// Without SSE this caller would put the double where its callee expects the pointer.
OPAQUE __attribute__((target("no-sse"))) static int callWithoutSse(int *box) {
  return spilled(one, one, one, one, one, one, box);
}
CASE(instruction_sets_do_not_move_arguments, OK) { EXPECT(callWithoutSse(boxed(4)) == 10); }

union Marked {
  char *pointer;
  uintptr_t bits;
};
OPAQUE static void advance(union Marked *to, const union Marked *from) {
  to->bits = from->bits + 1;
}
CASE(unions_adjust_pointers_as_integers, OK) {
  union Marked from = {"ab"}, to;
  advance(&to, &from);
  EXPECT(*to.pointer == 'b');
}

CASE(longjmp_pops_arrays_of_variable_length, OK) {
  volatile int rounds = 0;
  setjmp(outer);
  volatile char array[100000 * one];
  array[0] = 1;
  if (++rounds < 1000)
    descend(0, outer);
  EXPECT(array[0] == 1);
}

struct Cursor {
  char *at;
};
OPAQUE static void aim(struct Cursor *cursor, char *at) { cursor->at = at; }
OPAQUE static void markBoth(struct Cursor *cursor, struct Cursor *alias, char *next, int how) {
  for (int index = 0; index < 8 * one; index++) {
    if (index % 2)
      cursor->at[index] = 1;
    if (index == 3 && how == 0)
      alias->at = next;
    if (index == 3 && how == 1)
      aim(alias, next);
    if (index == 3 && how == 2)
      memcpy((char *)alias, &next, sizeof next);
  }
}
CASE(a_loop_sees_a_pointer_change_under_it, OK) {
  for (int how = 0; how < 3; how++) {
    char *first = calloc(4, 1), *second = calloc(8, 1);
    struct Cursor *cursor = malloc(sizeof *cursor), *volatile alias = cursor;
    cursor->at = first;
    markBoth(cursor, alias, second, how);
    EXPECT(first[3] == 1 && second[3] == 0 && second[7] == 1);
  }
}

struct Box {
  int *item;
  atomic_int isFull;
};
static void *fillBox(void *argument) {
  struct Box *box = argument;
  for (int round = 0; round < 5; round++) {
    while (box->isFull)
      sched_yield();
    box->item = calloc(2, sizeof(int));
    box->item[1] = round;
    box->isFull = 1;
  }
  return NULL;
}
OPAQUE static int emptyBox(struct Box *box, const int *wanted, int rounds) {
  int sum = 0;
  for (int round = 0; round < rounds; round++) {
    while (!box->isFull) {
    }
    if (wanted[round])
      sum += box->item[wanted[round]];
    box->isFull = 0;
  }
  return sum;
}
CASE(a_loop_sees_the_pointers_that_another_thread_hands_it, OK) {
  struct Box *box = calloc(1, sizeof *box);
  const int wanted[] = {one, one, one, one, one};
  pthread_t other;
  pthread_create(&other, NULL, fillBox, box);
  EXPECT(emptyBox(box, wanted, 5 * one) == 10);
  pthread_join(other, NULL);
}

OPAQUE static long sumThroughLocals(const char *other, int useLocal, int step) {
  long sum = 0;
  for (int at = 1; at % 7 != 0; at += step) {
    char local[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    sum += (useLocal ? local : other)[at];
  }
  return sum;
}
CASE(a_loop_reaches_the_locals_that_it_declares, OK) {
  EXPECT(sumThroughLocals(calloc(8, 1), one, one) == 21);
}

OPAQUE static void moveWord(char *to, const char *from) {
  uint64_t word;
  memcpy(&word, from, sizeof word);
  memcpy(to, &word, sizeof word);
}
CASE(a_word_of_unknown_alignment_carries_its_tag, OK) {
  const char **pair = calloc(2, sizeof *pair);
  pair[0] = "text";
  moveWord((char *)&pair[one], (const char *)&pair[one - 1]);
  EXPECT(pair[1][3] == 't');
}

CASE(a_short_copy_carries_a_tag_from_any_place, OK) {
  for (int start = 0; start < 8; start++) {
    for (int size = 16 - start; size <= 40; size++) {
      const char **from = calloc(6, sizeof *from), **to = calloc(6, sizeof *to);
      const int last = (start + size) / 8 - 1;
      from[last] = "text";
      memcpy((char *)to + start, (char *)from + start, size * one);
      EXPECT(to[last][3] == 't');
    }
  }
}

// These are the names of the runtime's symbols, and of helpers that native code calls.
int cheri_class = 4;
unsigned __int128 __umodti3(unsigned __int128 left, unsigned __int128 right) {
  return left + right;
}
CASE(names_never_bind_to_the_host, OK) {
  volatile unsigned __int128 wide = (unsigned __int128)1 << 70;
  EXPECT(wide % (wide - 1) == 1 && __umodti3(1, cheri_class) == 5);
}
// NOLINTEND
