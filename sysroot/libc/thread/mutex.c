// Mutexes. Unlike musl's they are on no list of their owner's, which would dangle when a locked one
// is freed or a call is abandoned; owned_mutex.h has the robust ones.
//
// The lock word is as musl's condition variables expect it: zero, or the owner with the sign bit
// set if someone may be asleep. `_m_waiters` counts sleepers that an unlock has yet to wake.
#include <stddef.h>
#include <threads.h>

#include "owned_mutex.h"

enum { SPINS = 100 };

static int kindOf(const pthread_mutex_t *mutex) { return mutex->_m_type & KIND; }

static bool isPrivate(const pthread_mutex_t *mutex) { return !(mutex->_m_type & SHARED); }

/// A program with one thread need not pay for atomic instructions.
static bool isUncontested(const pthread_mutex_t *mutex) {
  return !libc.threaded && !hasNamedOwner(mutex);
}

static bool isOwnedByCaller(const pthread_mutex_t *mutex) {
  if (hasNamedOwner(mutex))
    return __cheri_owns_named(mutex);
  return (mutex->_m_lock & OWNER) == __pthread_self()->tid;
}

static void release(void *word) {
  __pthread_mutex_unlock((pthread_mutex_t *)((char *)word - offsetof(pthread_mutex_t, _m_lock)));
}

weak int pthread_mutex_init(pthread_mutex_t *restrict mutex,
                            const pthread_mutexattr_t *restrict attributes) {
  *mutex = (pthread_mutex_t){._m_type = attributes ? attributes->__attr : 0};
  // glibc takes this for a destroyed mutex, and refuses to lock it.
  if (!isPrivate(mutex))
    *glibcKindOf(mutex) = -1;
  return 0;
}

int __pthread_mutex_trylock(pthread_mutex_t *mutex) {
  if (*glibcKindOf(mutex) > 0)
    __cheri_abort("this mutex is not initialised, or a program that uses glibc set it up; such a "
                  "program and a sandbox cannot share a mutex");
  int self = __pthread_self()->tid;
  if (mutex->_m_lock) {
    if (kindOf(mutex) != PTHREAD_MUTEX_RECURSIVE || !isOwnedByCaller(mutex))
      return hasNamedOwner(mutex) ? __cheri_take_named(mutex, release) : EBUSY;
    if (mutex->_m_count == INT_MAX)
      return EAGAIN;
    holdLock(&mutex->_m_lock, release);
    ++mutex->_m_count;
    return 0;
  }
  if (hasNamedOwner(mutex))
    return __cheri_take_named(mutex, release);
  if (isUncontested(mutex))
    mutex->_m_lock = self;
  else if (!takeLock(&mutex->_m_lock, 0, self, release))
    return EBUSY;
  return 0;
}
weak_alias(__pthread_mutex_trylock, pthread_mutex_trylock);

__attribute__((noinline)) static int awaitMutex(pthread_mutex_t *mutex,
                                                const struct timespec *deadline) {
  if (kindOf(mutex) == PTHREAD_MUTEX_ERRORCHECK && isOwnedByCaller(mutex))
    return EDEADLK;
  for (int spin = 0; spin < SPINS && mutex->_m_lock && !mutex->_m_waiters; ++spin)
    a_spin();
  int error;
  while ((error = __pthread_mutex_trylock(mutex)) == EBUSY) {
    int seen = mutex->_m_lock;
    if (!seen)
      continue;
    a_inc(&mutex->_m_waiters);
    a_cas(&mutex->_m_lock, seen, seen | SLEEPERS);
    error = mutex->_m_type & ROBUST ? __cheri_await_robust(mutex, seen | SLEEPERS, deadline)
                                    : __timedwait(&mutex->_m_lock, seen | SLEEPERS, CLOCK_REALTIME,
                                                  deadline, isPrivate(mutex));
    a_dec(&mutex->_m_waiters);
    if (error)
      break;
  }
  return error;
}

int __pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
  int error = __pthread_mutex_trylock(mutex);
  return error == EBUSY ? awaitMutex(mutex, deadline) : error;
}
weak_alias(__pthread_mutex_timedlock, pthread_mutex_timedlock);

int __pthread_mutex_lock(pthread_mutex_t *mutex) {
  return __pthread_mutex_timedlock(mutex, nullptr);
}
weak_alias(__pthread_mutex_lock, pthread_mutex_lock);

int __pthread_mutex_unlock(pthread_mutex_t *mutex) {
  if (kindOf(mutex) != PTHREAD_MUTEX_NORMAL || mutex->_m_type & ROBUST) {
    if (!isOwnedByCaller(mutex))
      return EPERM;
    if (mutex->_m_count) {
      --mutex->_m_count;
      dropLock(&mutex->_m_lock);
      return 0;
    }
  }
  if (isUncontested(mutex)) {
    mutex->_m_lock = 0;
    return 0;
  }
  // Another thread may free the mutex as soon as it is released.
  bool waiters = mutex->_m_waiters, private = isPrivate(mutex);
  int word = hasNamedOwner(mutex) ? __cheri_free_named(mutex) : a_swap(&mutex->_m_lock, 0);
  if (word & SLEEPERS || waiters)
    __wake(&mutex->_m_lock, 1, private);
  dropLock(&mutex->_m_lock);
  return 0;
}
weak_alias(__pthread_mutex_unlock, pthread_mutex_unlock);

weak int mtx_lock(mtx_t *mutex) {
  return __pthread_mutex_lock((pthread_mutex_t *)mutex) ? thrd_error : thrd_success;
}

weak int mtx_trylock(mtx_t *mutex) {
  int error = __pthread_mutex_trylock((pthread_mutex_t *)mutex);
  return error == EBUSY ? thrd_busy : error ? thrd_error : thrd_success;
}
