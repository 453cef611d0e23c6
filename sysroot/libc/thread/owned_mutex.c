#include "owned_mutex.h"

#include <cheri/gate_calls.h>
#include <time.h>

enum State { CONSISTENT, INCONSISTENT, UNRECOVERABLE };

// These take the place of the links of musl's list of robust mutexes.
static volatile long *ownerOf(const pthread_mutex_t *mutex) {
  return (volatile long *)&mutex->_m_prev;
}

static volatile int *stateOf(pthread_mutex_t *mutex) { return (volatile int *)&mutex->_m_next; }

bool __cheri_owns_named(const pthread_mutex_t *mutex) {
  long owner = *ownerOf(mutex);
  return owner && owner == __syscall(CHERI_GATE_NAME_OWNER);
}

int __cheri_take_named(pthread_mutex_t *mutex, Release *release) {
  long self = __syscall(CHERI_GATE_NAME_OWNER), owner = *ownerOf(mutex);
  if (self < 0)
    return -self;
  if (owner && !(mutex->_m_type & ROBUST && __syscall(CHERI_GATE_OWNER_HAS_ENDED, owner) == 1))
    return EBUSY;
  holdLock(&mutex->_m_lock, release);
  if (!__sync_bool_compare_and_swap(ownerOf(mutex), owner, self)) {
    dropLock(&mutex->_m_lock);
    return EBUSY;
  }
  mutex->_m_count = 0;
  a_store(&mutex->_m_lock, __pthread_self()->tid | (owner ? SLEEPERS : 0));
  if (*stateOf(mutex) == UNRECOVERABLE) {
    __pthread_mutex_unlock(mutex);
    return ENOTRECOVERABLE;
  }
  if (!owner)
    return 0;
  *stateOf(mutex) = INCONSISTENT;
  return EOWNERDEAD;
}

int __cheri_free_named(pthread_mutex_t *mutex) {
  if (*stateOf(mutex) == INCONSISTENT)
    *stateOf(mutex) = UNRECOVERABLE;
  int word = a_swap(&mutex->_m_lock, 0);
  __atomic_store_n(ownerOf(mutex), 0, __ATOMIC_SEQ_CST);
  return word;
}

int __cheri_await_robust(pthread_mutex_t *mutex, int seen, const struct timespec *deadline) {
  enum { SECOND = 1000 * 1000 * 1000, PATIENCE = SECOND / 20 };
  bool private = !(mutex->_m_type & SHARED);
  struct timespec soon;
  __clock_gettime(CLOCK_REALTIME, &soon);
  soon.tv_sec += (soon.tv_nsec + PATIENCE) / SECOND;
  soon.tv_nsec = (soon.tv_nsec + PATIENCE) % SECOND;
  if (deadline && (deadline->tv_sec < soon.tv_sec ||
                   (deadline->tv_sec == soon.tv_sec && deadline->tv_nsec <= soon.tv_nsec)))
    return __timedwait(&mutex->_m_lock, seen, CLOCK_REALTIME, deadline, private);
  __timedwait(&mutex->_m_lock, seen, CLOCK_REALTIME, &soon, private);
  return 0;
}

weak int pthread_mutexattr_setrobust(pthread_mutexattr_t *attributes, int robustness) {
  if (robustness != PTHREAD_MUTEX_STALLED && robustness != PTHREAD_MUTEX_ROBUST)
    return EINVAL;
  attributes->__attr = (attributes->__attr & ~ROBUST) | (robustness ? ROBUST : 0);
  return 0;
}

weak int pthread_mutex_consistent(pthread_mutex_t *mutex) {
  if (!(mutex->_m_type & ROBUST) || *stateOf(mutex) != INCONSISTENT || !__cheri_owns_named(mutex))
    return EINVAL;
  *stateOf(mutex) = CONSISTENT;
  return 0;
}
