// Taking and releasing read-write locks and spin locks, so that they count as held. Waiting for a
// read-write lock is musl's: it sets the word's sign bit before it sleeps.
#include "port.h"

/// The rest of the word is a count of readers, or `WRITER`.
enum { WRITER = INT_MAX, MOST_READERS = WRITER - 1 };

int __pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
  for (;;) {
    int seen = lock->_rw_lock, holders = seen & WRITER;
    if (holders >= MOST_READERS)
      return holders == WRITER ? EBUSY : EAGAIN;
    if (a_cas(&lock->_rw_lock, seen, seen + 1) == seen) {
      countLocks(1);
      return 0;
    }
  }
}
weak_alias(__pthread_rwlock_tryrdlock, pthread_rwlock_tryrdlock);

static int take(volatile int *word, int held) {
  if (*word || a_cas(word, 0, held))
    return EBUSY;
  countLocks(1);
  return 0;
}

int __pthread_rwlock_trywrlock(pthread_rwlock_t *lock) { return take(&lock->_rw_lock, WRITER); }
weak_alias(__pthread_rwlock_trywrlock, pthread_rwlock_trywrlock);

int __pthread_rwlock_unlock(pthread_rwlock_t *lock) {
  bool private = !lock->_rw_shared;
  countLocks(-1);
  for (;;) {
    int seen = lock->_rw_lock, holders = seen & WRITER;
    bool last = holders == WRITER || holders <= 1, sleepers = seen < 0 || lock->_rw_waiters;
    if (a_cas(&lock->_rw_lock, seen, last ? 0 : seen - 1) == seen) {
      if (last && sleepers)
        __wake(&lock->_rw_lock, INT_MAX, private);
      return 0;
    }
  }
}
weak_alias(__pthread_rwlock_unlock, pthread_rwlock_unlock);

weak int pthread_spin_trylock(pthread_spinlock_t *lock) { return take(lock, 1); }

weak int pthread_spin_lock(pthread_spinlock_t *lock) {
  while (take(lock, 1))
    a_spin();
  return 0;
}

weak int pthread_spin_unlock(pthread_spinlock_t *lock) {
  countLocks(-1);
  a_store(lock, 0);
  return 0;
}
