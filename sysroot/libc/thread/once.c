// `pthread_once`. An unfinished initialisation counts as a held lock.
#include "port.h"

enum { NOT_RUN, RUNNING, DONE };

static void finish(volatile int *control, int state) {
  a_store(control, state);
  __wake(control, INT_MAX, 1);
  dropLock(control);
}

static void undo(void *control) { finish(control, NOT_RUN); }

__attribute__((noinline)) static void runOrWait(volatile int *control, void (*initialise)(void)) {
  while (!takeLock(control, NOT_RUN, RUNNING, undo)) {
    if (*control == DONE)
      return;
    __futexwait(control, RUNNING, 1);
  }
  pthread_cleanup_push(undo, (void *)control);
  initialise();
  pthread_cleanup_pop(0);
  finish(control, DONE);
}

int __pthread_once(pthread_once_t *control, void (*initialise)(void)) {
  if (__atomic_load_n(control, __ATOMIC_ACQUIRE) != DONE)
    runOrWait(control, initialise);
  return 0;
}
weak_alias(__pthread_once, pthread_once);
