#include "locks.h"

#include <pthread.h>

#include <algorithm>

#include "setup.h"

namespace cheri::helper {
namespace {

struct Held {
  const volatile void *lock;
  int (*release)(void *);
};

struct HeldLocks {
  std::array<Held, 16> named;
  size_t count;
  /// Those that did not fit, and the `pthread_once` routines in progress.
  size_t unnamed;
};

constinit thread_local HeldLocks held{};

template <typename Lock> int noteTaken(int status, Lock *lock, int (*release)(Lock *) noexcept) {
  if (status != 0 && status != EOWNERDEAD)
    return status;
  if (held.count < held.named.size())
    held.named[held.count++] = {lock, reinterpret_cast<int (*)(void *)>(release)};
  else
    ++held.unnamed;
  return status;
}

void noteReleased(const volatile void *lock) {
  for (size_t index = held.count; index-- > 0;) {
    if (held.named[index].lock == lock) {
      std::shift_left(held.named.begin() + index, held.named.begin() + held.count--, 1);
      return;
    }
  }
  held.unnamed -= held.unnamed != 0 ? 1 : 0;
}

} // namespace

size_t locksHeld() { return held.count + held.unnamed; }

void releaseLocksAfter(size_t count) {
  while (held.unnamed == 0 && held.count > count) {
    const Held &latest = held.named[held.count - 1];
    latest.release(const_cast<void *>(latest.lock));
  }
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

#define CHERI_UNLOCK(family)                                                                       \
  CHERI_EXPORT int pthread_##family##_unlock(CHERI_LOCK_##family *lock) noexcept {                 \
    noteReleased(lock);                                                                            \
    return CHERI_ORIGINAL(pthread_##family##_unlock)(lock);                                        \
  }
#define CHERI_LOCK(family, verb)                                                                   \
  CHERI_EXPORT int pthread_##family##_##verb(CHERI_LOCK_##family *lock) noexcept {                 \
    return noteTaken(CHERI_ORIGINAL(pthread_##family##_##verb)(lock), lock,                        \
                     pthread_##family##_unlock);                                                   \
  }
#define CHERI_TIMED_LOCK(family, verb)                                                             \
  CHERI_EXPORT int pthread_##family##_##verb(CHERI_LOCK_##family *lock,                            \
                                             const timespec *deadline) noexcept {                  \
    return noteTaken(CHERI_ORIGINAL(pthread_##family##_##verb)(lock, deadline), lock,              \
                     pthread_##family##_unlock);                                                   \
  }
#define CHERI_LOCK_mutex pthread_mutex_t
#define CHERI_LOCK_rwlock pthread_rwlock_t
#define CHERI_LOCK_spin pthread_spinlock_t

CHERI_UNLOCK(mutex)
CHERI_LOCK(mutex, lock)
CHERI_LOCK(mutex, trylock)
CHERI_TIMED_LOCK(mutex, timedlock)
CHERI_UNLOCK(rwlock)
CHERI_LOCK(rwlock, rdlock)
CHERI_LOCK(rwlock, wrlock)
CHERI_LOCK(rwlock, tryrdlock)
CHERI_LOCK(rwlock, trywrlock)
CHERI_TIMED_LOCK(rwlock, timedrdlock)
CHERI_TIMED_LOCK(rwlock, timedwrlock)
CHERI_UNLOCK(spin)
CHERI_LOCK(spin, lock)
CHERI_LOCK(spin, trylock)

CHERI_EXPORT int pthread_once(pthread_once_t *once, void (*routine)()) {
  // The routine may throw.
  const struct InProgress {
    InProgress() { ++held.unnamed; }
    ~InProgress() { --held.unnamed; }
  } inProgress;
  return CHERI_ORIGINAL(pthread_once)(once, routine);
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

} // namespace cheri::helper
