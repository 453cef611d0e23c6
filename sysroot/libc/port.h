// What the files of the port layer share, beyond musl's own internal headers.
#pragma once

#include <cheri/machine_calls.h>
#include <features.h>
#include <stdbool.h>

#include "lock.h"
#include "pthread_impl.h"

/// A thread inside the sandbox, whether it came from Java or from `pthread_create`.
struct Thread {
  /// First, so that a `pthread_t` converts to the whole.
  struct pthread musl;
  unsigned long blockedSignals;
  unsigned long pendingSignals;
  char name[16];
};

static inline struct Thread *currentThread(void) { return (struct Thread *)__pthread_self(); }

/// Sets up a zeroed thread. Its ID comes from its address, which no other live thread shares, so
/// that it costs no system call and is still unique after a reset to a snapshot.
static inline void initThread(struct Thread *thread, int detachState) {
  _Static_assert(sizeof(struct Thread) >= 1 << 7, "two threads could have the same ID");
  thread->musl.self = &thread->musl;
  thread->musl.tid = (int)((uintptr_t)thread >> 7 & 0x1fffffff) + 1;
  thread->musl.detach_state = detachState;
  thread->musl.locale = &libc.global_locale;
}

/// False in a sandbox class.
extern hidden const bool __cheri_is_program;

/// Turns on the C library's locks, before a second thread can be inside.
hidden void __cheri_enable_locks(void);
hidden void __cheri_enable_stream_locks(void);

/// Lets go of a lock on behalf of a call that has been abandoned.
typedef void Release(void *lock);

/// The runtime lists each thread's locks, because a call that faults while it holds one cannot
/// simply be abandoned. A timeout can strike anywhere, so `holdLock` comes before the lock is
/// taken, and `dropLock` after its waiters are woken. In a program a fault is the end anyway.
static inline void holdLock(volatile void *lock, Release *release) {
  if (!__cheri_is_program)
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_HOLD_LOCK, lock, release);
}

static inline void dropLock(volatile void *lock) {
  if (!__cheri_is_program)
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_DROP_LOCK, lock);
}

/// Changes a lock's word from `seen` to `held`, unless another thread has changed it first.
static inline bool takeLock(volatile int *word, int seen, int held, Release *release) {
  holdLock(word, release);
  if (a_cas(word, seen, held) == seen)
    return true;
  dropLock(word);
  return false;
}

/// A program does for itself what the hooks do.
static inline void setHook(enum CheriHook hook, void *function) {
  if (!__cheri_is_program)
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_SET_HOOK, hook, function);
}

/// Has the host flush the streams when the sandbox ends.
hidden void __cheri_expect_output(void);
