// Thread-specific data. A value counts only while its key has the generation that it was set
// under, so deleting a key needs no list of threads: Java's come and go unannounced.
#include <threads.h>

#include "port.h"

/// Odd while the key exists.
static unsigned generations[PTHREAD_KEYS_MAX];
static void (*destructors[PTHREAD_KEYS_MAX])(void *);
static volatile int lock;

static _Thread_local void *values[PTHREAD_KEYS_MAX];
static _Thread_local unsigned valueGenerations[PTHREAD_KEYS_MAX];

static bool exists(pthread_key_t key) { return key < PTHREAD_KEYS_MAX && generations[key] % 2; }

int __pthread_key_create(pthread_key_t *created, void (*destructor)(void *)) {
  pthread_key_t key = 0;
  LOCK(&lock);
  while (exists(key))
    ++key;
  if (key < PTHREAD_KEYS_MAX) {
    destructors[key] = destructor;
    ++generations[key];
  }
  UNLOCK(&lock);
  if (key == PTHREAD_KEYS_MAX)
    return EAGAIN;
  *created = key;
  return 0;
}
weak_alias(__pthread_key_create, pthread_key_create);

int __pthread_key_delete(pthread_key_t key) {
  LOCK(&lock);
  bool existed = exists(key);
  if (existed)
    ++generations[key];
  UNLOCK(&lock);
  return existed ? 0 : EINVAL;
}
weak_alias(__pthread_key_delete, pthread_key_delete);

static void *get(pthread_key_t key) {
  return key < PTHREAD_KEYS_MAX && valueGenerations[key] == generations[key] ? values[key]
                                                                             : nullptr;
}
weak_alias(get, pthread_getspecific);
weak_alias(get, tss_get);

static int set(pthread_key_t key, const void *value) {
  if (!exists(key))
    return EINVAL;
  // A thread from `pthread_create` runs its destructors itself.
  static _Thread_local bool isWatched;
  if (!isWatched && destructors[key] && !__pthread_self()->map_base) {
    isWatched = true;
    setHook(CHERI_HOOK_THREAD_EXIT, __pthread_tsd_run_dtors);
  }
  values[key] = (void *)value;
  valueGenerations[key] = generations[key];
  return 0;
}
weak_alias(set, pthread_setspecific);

weak int tss_set(tss_t key, void *value) { return set(key, value) ? thrd_error : thrd_success; }

void __pthread_tsd_run_dtors(void) {
  bool ranAny = true;
  for (int round = 0; ranAny && round < PTHREAD_DESTRUCTOR_ITERATIONS; ++round) {
    ranAny = false;
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; ++key) {
      if (!values[key])
        continue;
      LOCK(&lock);
      void *value = get(key);
      void (*destructor)(void *) = destructors[key];
      UNLOCK(&lock);
      if (value && destructor) {
        values[key] = nullptr;
        destructor(value);
        ranAny = true;
      }
    }
  }
}
