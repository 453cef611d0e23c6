// `pthread_once`, and the core of C++'s `call_once`. An unfinished initialisation counts as a held
// lock.
#include "once.h"

#include "port.h"

enum { NOT_RUN, RUNNING, DONE = -1 };

void __cheri_end_once(volatile int *control, bool isDone) {
  a_store(control, isDone ? DONE : NOT_RUN);
  __wake(control, INT_MAX, 1);
  dropLock(control);
}

static void undo(void *control) { __cheri_end_once(control, false); }

bool __cheri_begin_once(volatile int *control) {
  while (!takeLock(control, NOT_RUN, RUNNING, undo)) {
    if (*control == DONE)
      return false;
    __futexwait(control, RUNNING, 1);
  }
  return true;
}

__attribute__((noinline)) static void runOrWait(volatile int *control, void (*initialise)(void)) {
  if (!__cheri_begin_once(control))
    return;
  pthread_cleanup_push(undo, (void *)control);
  initialise();
  pthread_cleanup_pop(0);
  __cheri_end_once(control, true);
}

int __pthread_once(pthread_once_t *control, void (*initialise)(void)) {
  if (__atomic_load_n(control, __ATOMIC_ACQUIRE) != DONE)
    runOrWait(control, initialise);
  return 0;
}
weak_alias(__pthread_once, pthread_once);
