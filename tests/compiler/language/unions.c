// Unions keep the pointers that they hold, however they are copied.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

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
// NOLINTEND
