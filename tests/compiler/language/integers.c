// Pointers that pass through integers, or leave their object for a while.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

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
// NOLINTEND
