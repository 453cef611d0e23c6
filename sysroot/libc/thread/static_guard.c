// The guards of C++'s function-local statics. An unfinished initialisation counts as a held lock.
#include <stddef.h>

#include "port.h"

/// Compiled code reads `done` itself before it calls here.
struct Guard {
  volatile int done;
  /// The initialising thread's ID, with the sign bit set if another may be asleep.
  volatile int owner;
};

static void release(struct Guard *guard) {
  if (a_swap(&guard->owner, 0) < 0)
    __wake(&guard->owner, INT_MAX, 1);
  dropLock(&guard->owner);
}
weak_alias(release, __cxa_guard_abort);

static void releaseByOwner(void *owner) {
  release((struct Guard *)((char *)owner - offsetof(struct Guard, owner)));
}

weak int __cxa_guard_acquire(struct Guard *guard) {
  int self = __pthread_self()->tid;
  while (!takeLock(&guard->owner, 0, self, releaseByOwner)) {
    int owner = guard->owner;
    if (!owner)
      continue;
    if ((owner & INT_MAX) == self)
      __cheri_abort("the initialiser of a static variable needs that variable");
    a_cas(&guard->owner, owner, owner | INT_MIN);
    __futexwait(&guard->owner, owner | INT_MIN, 1);
  }
  if (!guard->done)
    return 1;
  release(guard);
  return 0;
}

weak void __cxa_guard_release(struct Guard *guard) {
  a_store(&guard->done, 1);
  release(guard);
}
