// The list of open streams, and the locks on them.
#include "port.h"
#include "stdio_impl.h"

static FILE *volatile noStream;
weak_alias(noStream, __stdin_used);
weak_alias(noStream, __stdout_used);
weak_alias(noStream, __stderr_used);

static FILE *opened;
static volatile int listLock;

FILE **__ofl_lock(void) {
  LOCK(&listLock);
  return &opened;
}

void __ofl_unlock(void) { UNLOCK(&listLock); }

static void enableLock(FILE *stream) {
  if (stream && stream->lock < 0)
    stream->lock = 0;
}

void __cheri_enable_stream_locks(void) {
  enableLock(__stdin_used);
  enableLock(__stdout_used);
  enableLock(__stderr_used);
  for (FILE *stream = opened; stream; stream = stream->next)
    enableLock(stream);
}

int __cheri_lock_stream(FILE *stream) {
  int taken = __lockfile(stream);
  countLocks(taken);
  return taken;
}

void __cheri_unlock_stream(FILE *stream) {
  countLocks(-1);
  __unlockfile(stream);
}

weak void flockfile(FILE *stream) {
  enableLock(stream);
  __cheri_lock_stream(stream);
  ++stream->lockcount;
}

weak int ftrylockfile(FILE *stream) {
  int self = __pthread_self()->tid;
  enableLock(stream);
  int owner = a_cas(&stream->lock, 0, self);
  if (owner && (owner & ~MAYBE_WAITERS) != self)
    return -1;
  countLocks(!owner);
  ++stream->lockcount;
  return 0;
}

weak void funlockfile(FILE *stream) {
  if (!--stream->lockcount)
    __cheri_unlock_stream(stream);
}
