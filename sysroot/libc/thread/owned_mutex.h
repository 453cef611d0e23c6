// Mutexes that are robust, or shared between processes. A thread's ID means nothing outside its
// sandbox, so such a mutex is held by whoever has put the gate's name for itself into it. Its lock
// word is then set as for any other mutex, for those who wait.
#pragma once

#include "port.h"

enum { KIND = 3, ROBUST = 4, SHARED = 128, OWNER = INT_MAX, SLEEPERS = INT_MIN };

static inline bool hasNamedOwner(const pthread_mutex_t *mutex) {
  return mutex->_m_type & (ROBUST | SHARED);
}

/// glibc lays a mutex out in another way, so neither library may use one that the other has set up
/// in a file. This word is glibc's kind of mutex, and musl has no use for it.
static inline int *glibcKindOf(pthread_mutex_t *mutex) { return &mutex->__u.__i[4]; }

hidden bool __cheri_owns_named(const pthread_mutex_t *mutex);
/// As `pthread_mutex_trylock`, for a mutex that the caller does not own.
hidden int __cheri_take_named(pthread_mutex_t *mutex, Release *release);
/// Frees it, and returns what its lock word held.
hidden int __cheri_free_named(pthread_mutex_t *mutex);
/// As `__timedwait`, but it also returns from time to time, since nothing wakes those who wait for
/// an owner that has ended.
hidden int __cheri_await_robust(pthread_mutex_t *mutex, int seen, const struct timespec *deadline);
