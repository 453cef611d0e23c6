// Threads, atomics and thread-local variables.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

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

static void setFlag(void *flag) { *(int *)flag = 1; }
CASE(threads_may_start_at_void_functions, OK) {
  int flag = 0;
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, (void *(*)(void *))setFlag, &flag) == 0);
  EXPECT(pthread_join(thread, NULL) == 0 && flag == 1);
}
// NOLINTEND
