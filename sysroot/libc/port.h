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

/// The runtime counts each thread's locks, because a call that faults while it holds one cannot
/// simply be abandoned. In a program a fault is the end anyway.
static inline void countLocks(int change) {
  if (!__cheri_is_program)
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_COUNT_LOCKS, change);
}
