// Taking and releasing read-write locks and spin locks, so that they count as held. Waiting for a
// read-write lock is musl's: it sets the word's sign bit before it sleeps.
#include <stddef.h>

#include "port.h"

/// The rest of the word is a count of readers, or `WRITER`.
enum { WRITER = INT_MAX, MOST_READERS = WRITER - 1 };

_Static_assert(offsetof(pthread_rwlock_t, _rw_lock) == 0, "a lock is named by its word");

static void releaseReadWrite(void *lock) { __pthread_rwlock_unlock(lock); }
static void releaseSpin(void *lock) { pthread_spin_unlock(lock); }

int __pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
  for (;;) {
    int seen = lock->_rw_lock, holders = seen & WRITER;
    if (holders >= MOST_READERS)
      return holders == WRITER ? EBUSY : EAGAIN;
    if (takeLock(&lock->_rw_lock, seen, seen + 1, releaseReadWrite))
      return 0;
  }
}
weak_alias(__pthread_rwlock_tryrdlock, pthread_rwlock_tryrdlock);

static int take(volatile int *word, int held, Release *release) {
  return !*word && takeLock(word, 0, held, release) ? 0 : EBUSY;
}

int __pthread_rwlock_trywrlock(pthread_rwlock_t *lock) {
  return take(&lock->_rw_lock, WRITER, releaseReadWrite);
}
weak_alias(__pthread_rwlock_trywrlock, pthread_rwlock_trywrlock);

int __pthread_rwlock_unlock(pthread_rwlock_t *lock) {
  bool private = !lock->_rw_shared;
  for (;;) {
    int seen = lock->_rw_lock, holders = seen & WRITER;
    bool last = holders == WRITER || holders <= 1, sleepers = seen < 0 || lock->_rw_waiters;
    if (a_cas(&lock->_rw_lock, seen, last ? 0 : seen - 1) == seen) {
      if (last && sleepers)
        __wake(&lock->_rw_lock, INT_MAX, private);
      dropLock(&lock->_rw_lock);
      return 0;
    }
  }
}
weak_alias(__pthread_rwlock_unlock, pthread_rwlock_unlock);

weak int pthread_spin_trylock(pthread_spinlock_t *lock) { return take(lock, 1, releaseSpin); }

weak int pthread_spin_lock(pthread_spinlock_t *lock) {
  // The brief wait lets the runtime see a thread that needs the lock of an abandoned call.
  enum { SPINS = 1 << 14 };
  const struct timespec moment = {.tv_nsec = 1000};
  for (unsigned spin = 1; take(lock, 1, releaseSpin); ++spin) {
    a_spin();
    if (spin % SPINS == 0)
      __syscall(SYS_futex, lock, FUTEX_WAIT | FUTEX_PRIVATE, 1, &moment);
  }
  return 0;
}

weak int pthread_spin_unlock(pthread_spinlock_t *lock) {
  a_store(lock, 0);
  dropLock(lock);
  return 0;
}
