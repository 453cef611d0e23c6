// Deferred cancellation. No signal can interrupt the gate, so in a class that links
// `pthread_cancel` the waits that are cancellation points look up from time to time instead.
#include "port.h"

static const struct timespec longestWait = {.tv_nsec = 20 * 1000 * 1000};

weak int pthread_cancel(pthread_t thread) {
  // A detached thread may be gone the moment that it sees the flag.
  bool atOnce = thread == __pthread_self() && thread->cancelasync;
  a_store(&thread->cancel, 1);
  __wake(&thread->cancel, 1, 1);
  if (atOnce)
    __testcancel();
  return 0;
}

void __testcancel(void) {
  pthread_t self = __pthread_self();
  if (self->cancel && self->canceldisable == PTHREAD_CANCEL_ENABLE)
    __pthread_exit(PTHREAD_CANCELED);
}

/// Running out of patience looks like a spurious wake-up, after which every caller waits again.
static long waitBriefly(long word, long operation, long value, const struct timespec *limit) {
  if (limit && !limit->tv_sec && limit->tv_nsec <= longestWait.tv_nsec)
    return __syscall(SYS_futex, word, operation, value, limit);
  long result = __syscall(SYS_futex, word, operation, value, &longestWait);
  return result == -ETIMEDOUT ? 0 : result;
}

static long sleepUnlessCancelled(pthread_t self, long duration) {
  long result = __syscall(SYS_futex, &self->cancel, FUTEX_WAIT | FUTEX_PRIVATE, 0, duration);
  __testcancel();
  return result == -ETIMEDOUT ? 0 : result;
}

long __cheri_cancellation_point(long call, long a, long b, long c, long d) {
  pthread_t self = __pthread_self();
  if (self->canceldisable == PTHREAD_CANCEL_DISABLE || call == SYS_close)
    return CHERI_PROCEED;
  __testcancel();
  if (self->cancel) {
    // The caller masked cancellation in order to tidy up first.
    self->canceldisable = PTHREAD_CANCEL_DISABLE;
    return -ECANCELED;
  }
  if (call == SYS_futex)
    return waitBriefly(a, b, c, (const struct timespec *)d);
  if (call == SYS_nanosleep && a)
    return sleepUnlessCancelled(self, a);
  return CHERI_PROCEED;
}
