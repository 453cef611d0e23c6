// Locals, arrays of variable length, and jumps.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

#include <alloca.h>
#include <setjmp.h>

CASE(locals_start_as_zero_and_keep_their_alignment, OK) {
  _Alignas(256) volatile char aligned[3];
  int scalar;
  volatile uintptr_t address = (uintptr_t)aligned;
  EXPECT(address % 256 == 0 && aligned[one] == 0 && scalar == 0);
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

CASE(longjmp_pops_arrays_of_variable_length, OK) {
  volatile int rounds = 0;
  setjmp(outer);
  volatile char array[100000 * one];
  array[0] = 1;
  if (++rounds < 1000)
    descend(0, outer);
  EXPECT(array[0] == 1);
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
// NOLINTEND
