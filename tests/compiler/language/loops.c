// Loops, whose checks the compiler moves and merges.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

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
// NOLINTEND
