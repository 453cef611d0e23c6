// The C library's own locks.
#include "port.h"

enum { FREE, HELD, CONTENDED };

void __lock(volatile int *lock) {
  if (!libc.threaded)
    return;
  if (a_cas(lock, FREE, HELD) != FREE)
    while (a_swap(lock, CONTENDED) != FREE)
      __futexwait(lock, CONTENDED, 1);
  countLocks(1);
}

void __unlock(volatile int *lock) {
  if (*lock == FREE)
    return;
  countLocks(-1);
  if (a_swap(lock, FREE) == CONTENDED)
    __wake(lock, 1, 1);
}
