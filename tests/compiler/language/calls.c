// Arguments, results and the names of functions.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

#include <stdarg.h>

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

OPAQUE static int spilled(double real, long a, long b, long c, long d, long e, int *box) {
  return (int)real + a + b + c + d + e + *box;
}
// Without SSE this caller would put the double where its callee expects the pointer.
OPAQUE __attribute__((target("no-sse"))) static int callWithoutSse(int *box) {
  return spilled(one, one, one, one, one, one, box);
}
CASE(instruction_sets_do_not_move_arguments, OK) { EXPECT(callWithoutSse(boxed(4)) == 10); }

OPAQUE __attribute__((section("seldom"))) static int apart(void) { return one; }
CASE(a_function_may_have_a_section, OK) { EXPECT(apart() == 1); }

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
