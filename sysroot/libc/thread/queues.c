// musl queues the waiters of a condition variable or a barrier on their own stacks. An abandoned
// call would leave its entry there, so such a wait counts as a lock that nothing can release.
#include "port.h"

int __musl_cond_timedwait(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
int __musl_barrier_wait(pthread_barrier_t *);

int __pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             const struct timespec *deadline) {
  holdLock(condition, nullptr);
  int error = __musl_cond_timedwait(condition, mutex, deadline);
  dropLock(condition);
  return error;
}
weak_alias(__pthread_cond_timedwait, pthread_cond_timedwait);

weak int pthread_barrier_wait(pthread_barrier_t *barrier) {
  holdLock(barrier, nullptr);
  int result = __musl_barrier_wait(barrier);
  dropLock(barrier);
  return result;
}
