// The C library's own locks.
#include "port.h"

enum { FREE, HELD, CONTENDED };

static void release(void *lock) { __unlock(lock); }

void __lock(volatile int *lock) {
  if (!libc.threaded || takeLock(lock, FREE, HELD, release))
    return;
  holdLock(lock, release);
  while (a_swap(lock, CONTENDED) != FREE)
    __futexwait(lock, CONTENDED, 1);
}

void __unlock(volatile int *lock) {
  if (*lock == FREE)
    return;
  if (a_swap(lock, FREE) == CONTENDED)
    __wake(lock, 1, 1);
  dropLock(lock);
}
