// The list of open streams, the locks on them, and their last flush.
#include <stddef.h>

#include "port.h"
#include "stdio_impl.h"

static FILE *volatile noStream;
weak_alias(noStream, __stdin_used);
weak_alias(noStream, __stdout_used);
weak_alias(noStream, __stderr_used);

static FILE *opened;
static volatile int listLock;

static bool hasOutput(const FILE *stream) { return stream && stream->wpos != stream->wbase; }

/// A stream's lock may be that of an abandoned call, and its buffer may have gone with that call's
/// stack. So each attempt after the first takes no lock, and passes over one more stream.
static void flushAtEnd(long attempt) {
  long skips = attempt - 1;
  FILE *const standard[] = {__stdout_used, __stderr_used};
  if (attempt == 0)
    LOCK(&listLock);
  FILE *next = opened;
  for (size_t index = 0; index < 2 || next; ++index) {
    FILE *stream = index < 2 ? standard[index] : next;
    if (index >= 2)
      next = stream->next;
    if (!hasOutput(stream) || skips-- > 0)
      continue;
    bool locked = attempt == 0 && __cheri_lock_stream(stream);
    if (hasOutput(stream))
      stream->write(stream, nullptr, 0);
    if (locked)
      __cheri_unlock_stream(stream);
  }
  if (attempt == 0)
    UNLOCK(&listLock);
}

void __cheri_expect_output(void) { setHook(CHERI_HOOK_FLUSH, flushAtEnd); }

static int closeNothing(FILE *stream) { return 0; }

/// Closes a stream that an abandoned call has leaked. That call's locals are gone, and they may
/// have held its buffer, or whatever a stream without a file writes to.
static void closeLeaked(FILE *stream) {
  if (stream->fd < 0 || !__cheri_readable(stream->buf)) {
    stream->wpos = stream->wbase;
    stream->rpos = stream->rend;
  }
  if (stream->fd < 0)
    stream->close = closeNothing;
  fclose(stream);
}

FILE **__ofl_lock(void) {
  static bool isListed;
  LOCK(&listLock);
  if (!isListed && !__cheri_is_program) {
    isListed = true;
    __cheri_expect_output();
    setHook(CHERI_HOOK_CLOSE_STREAM, closeLeaked);
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_LIST_STREAMS, &opened, offsetof(FILE, prev),
                 offsetof(FILE, next));
  }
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

static FILE *streamOf(void *lock) { return (FILE *)((char *)lock - offsetof(FILE, lock)); }
static void releaseImplicit(void *lock) { __cheri_unlock_stream(streamOf(lock)); }
static void releaseExplicit(void *lock) { funlockfile(streamOf(lock)); }

int __cheri_lock_stream(FILE *stream) {
  if ((stream->lock & ~MAYBE_WAITERS) == __pthread_self()->tid)
    return 0;
  holdLock(&stream->lock, releaseImplicit);
  return __lockfile(stream);
}

void __cheri_unlock_stream(FILE *stream) {
  __unlockfile(stream);
  dropLock(&stream->lock);
}

weak void flockfile(FILE *stream) {
  enableLock(stream);
  holdLock(&stream->lock, releaseExplicit);
  __lockfile(stream);
  ++stream->lockcount;
}

weak int ftrylockfile(FILE *stream) {
  int self = __pthread_self()->tid;
  enableLock(stream);
  if ((stream->lock & ~MAYBE_WAITERS) == self)
    holdLock(&stream->lock, releaseExplicit);
  else if (!takeLock(&stream->lock, 0, self, releaseExplicit))
    return -1;
  ++stream->lockcount;
  return 0;
}

weak void funlockfile(FILE *stream) {
  if (!--stream->lockcount)
    __unlockfile(stream);
  dropLock(&stream->lock);
}
