// POSIX and C11 threads.
#include "check.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 5000 };

static void runOnEachThread(void *(*routine)(void *), void *argument) {
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; ++index)
    CHECK(pthread_create(&threads[index], NULL, routine, argument) == 0);
  for (int index = 0; index < THREADS; ++index)
    CHECK(pthread_join(threads[index], NULL) == 0);
}

static void *joined(void *(*routine)(void *), void *argument) {
  pthread_t thread;
  void *result = NULL;
  CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

static struct timespec soon(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  const long nanoseconds = now.tv_nsec + 2000000;
  return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static void *tryLock(void *mutex) { return pthread_mutex_trylock(mutex) == EBUSY ? "busy" : NULL; }

TEST(aLockTakenBeforeTheFirstThreadStillHolds) {
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_lock(&mutex) == 0);
  CHECK(pthread_mutex_unlock(&mutex) == 0 && strcmp(joined(tryLock, &mutex), "busy") == 0);
  CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == EPERM);
}

TEST(mutexesReportMisuseAndTimeOut) {
  pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  CHECK(pthread_mutex_lock(&checked) == 0 && pthread_mutex_lock(&checked) == EDEADLK);
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  struct timespec deadline = soon();
  CHECK(pthread_cond_timedwait(&never, &checked, &deadline) == ETIMEDOUT);
  CHECK(pthread_mutex_unlock(&checked) == 0);

  pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
  deadline = soon();
  CHECK(pthread_mutex_lock(&plain) == 0 && pthread_mutex_timedlock(&plain, &deadline) == ETIMEDOUT);
  CHECK(pthread_mutex_unlock(&plain) == 0);
}

struct Wide {
  long *counter;
  long counts[2];
};

static struct {
  pthread_mutex_t mutex;
  pthread_rwlock_t readWrite;
  pthread_spinlock_t spin;
  pthread_barrier_t barrier;
  long counts[3];
  _Atomic struct Wide wide;
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER, .readWrite = PTHREAD_RWLOCK_INITIALIZER};

/// Gives up the processor now and then between the load and the store.
static void increment(volatile long *count) {
  const long seen = *count;
  if (seen % 1000 == 0)
    sched_yield();
  *count = seen + 1;
}

static void *countUnderEachLock(void *unused) {
  pthread_barrier_wait(&shared.barrier);
  for (int round = 0; round < ROUNDS; ++round) {
    pthread_mutex_lock(&shared.mutex);
    increment(&shared.counts[0]);
    pthread_mutex_unlock(&shared.mutex);
    pthread_rwlock_wrlock(&shared.readWrite);
    increment(&shared.counts[1]);
    pthread_rwlock_unlock(&shared.readWrite);
    pthread_rwlock_rdlock(&shared.readWrite);
    CHECK(pthread_rwlock_trywrlock(&shared.readWrite) != 0);
    pthread_rwlock_unlock(&shared.readWrite);
    pthread_spin_lock(&shared.spin);
    ++shared.counts[2];
    pthread_spin_unlock(&shared.spin);
    struct Wide seen = shared.wide;
    while (!atomic_compare_exchange_weak(&shared.wide, &seen,
                                         ((struct Wide){shared.counts, {seen.counts[0] + 1}})))
      ;
  }
  return unused;
}

TEST(locksExclude) {
  pthread_spin_init(&shared.spin, 0);
  pthread_barrier_init(&shared.barrier, NULL, THREADS);
  runOnEachThread(countUnderEachLock, NULL);
  const struct Wide wide = shared.wide;
  CHECK(wide.counts[0] == THREADS * ROUNDS);
  for (int kind = 0; kind < 3; ++kind)
    CHECK(wide.counter[kind] == THREADS * ROUNDS);
}

struct Turns {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  int seats, turn;
};

static void *takeTurns(void *argument) {
  struct Turns *turns = argument;
  pthread_mutex_lock(&turns->mutex);
  for (int mine = turns->seats++; mine < 500 * THREADS; mine += THREADS) {
    while (turns->turn != mine)
      pthread_cond_wait(&turns->changed, &turns->mutex);
    ++turns->turn;
    pthread_cond_broadcast(&turns->changed);
  }
  pthread_mutex_unlock(&turns->mutex);
  return NULL;
}

TEST(conditionVariablesPassTheTurn) {
  struct Turns turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};
  runOnEachThread(takeTurns, &turns);
  CHECK(turns.turn == 500 * THREADS);
}

static pthread_key_t key;
static atomic_int keysMade, valuesDestroyed;

static void destroyValue(void *value) {
  valuesDestroyed += *(int *)value;
  free(value);
}

static void makeKey(void) { keysMade += pthread_key_create(&key, destroyValue) == 0; }

static void *useKey(void *once) {
  static _Thread_local int visits = 10;
  pthread_once(once, makeKey);
  CHECK(!pthread_getspecific(key) && ++visits == 11 && errno == 0);
  int *value = malloc(sizeof *value);
  *value = 1;
  CHECK(pthread_setspecific(key, value) == 0 && pthread_getspecific(key) == value);
  errno = EDOM;
  return NULL;
}

TEST(eachThreadHasItsOwnDataAndDestroysIt) {
  pthread_once_t once = PTHREAD_ONCE_INIT;
  runOnEachThread(useKey, &once);
  runOnEachThread(useKey, &once);
  CHECK(keysMade == 1 && valuesDestroyed == 2 * THREADS);
  CHECK(pthread_setspecific(key, &once) == 0 && pthread_key_delete(key) == 0);
  CHECK(pthread_key_create(&key, NULL) == 0 && !pthread_getspecific(key));
}

static void post(void *semaphore) { sem_post(semaphore); }

static void *exitEarly(void *semaphore) {
  pthread_cleanup_push(post, semaphore);
  pthread_exit("early");
  pthread_cleanup_pop(0);
  return "late";
}

TEST(exitRunsCleanUpOnJoinedAndDetachedThreads) {
  static sem_t done;
  sem_init(&done, 0, 0);
  CHECK(strcmp(joined(exitEarly, &done), "early") == 0 && sem_trywait(&done) == 0);
  pthread_attr_t detached;
  pthread_attr_init(&detached);
  pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  for (int round = 0; round < 100; ++round) {
    pthread_t thread;
    CHECK(pthread_create(&thread, round % 2 ? &detached : NULL, exitEarly, &done) == 0);
    CHECK(sem_wait(&done) == 0 && (round % 2 || pthread_detach(thread) == 0));
  }
}

static void unlock(void *mutex) { CHECK(pthread_mutex_unlock(mutex) == 0); }

static void *waitForEver(void *mutex) {
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(mutex);
  pthread_cleanup_push(unlock, mutex);
  for (;;)
    pthread_cond_wait(&never, mutex);
  pthread_cleanup_pop(0);
}

static void *sleepLong(void *unused) {
  sleep(1000);
  return unused;
}

TEST(cancellationEndsAWaitOrASleep) {
  pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  void *(*routines[])(void *) = {waitForEver, sleepLong};
  for (int index = 0; index < 2; ++index) {
    pthread_t thread;
    void *result = NULL;
    CHECK(pthread_create(&thread, NULL, routines[index], &mutex) == 0 && usleep(5000) == 0);
    CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
  CHECK(pthread_mutex_trylock(&mutex) == 0);
}

static void *printLines(void *stream) {
  for (int round = 0; round < 1000; ++round) {
    fprintf(stream, "%s %s\n", "one", "line");
    flockfile(stream);
    fputs("one lin", stream);
    putc('e', stream);
    putc_unlocked('\n', stream);
    funlockfile(stream);
  }
  return NULL;
}

TEST(linesFromSeveralThreadsStayWhole) {
  FILE *stream = fopen("shared", "w+");
  runOnEachThread(printLines, stream);
  rewind(stream);
  int count = 0;
  for (char line[32]; fgets(line, sizeof line, stream); ++count)
    CHECK(strcmp(line, "one line\n") == 0);
  CHECK(count == 2000 * THREADS && fclose(stream) == 0);
}

static int tryC11Lock(void *mutex) { return mtx_trylock(mutex) == thrd_busy ? -42 : 0; }

TEST(c11ThreadsReturnAnInt) {
  mtx_t mutex;
  thrd_t thread;
  int result = 0;
  CHECK(mtx_init(&mutex, mtx_plain) == thrd_success && mtx_lock(&mutex) == thrd_success);
  CHECK(thrd_create(&thread, tryC11Lock, &mutex) == thrd_success);
  CHECK(thrd_join(thread, &result) == thrd_success && result == -42);
  CHECK(mtx_unlock(&mutex) == thrd_success);
}

static void *lockAndLeave(void *mutex) { return (void *)(long)pthread_mutex_lock(mutex); }

static pthread_mutex_t robust;
static long robustCount;

static void *countRobustly(void *unused) {
  for (int round = 0; round < ROUNDS; ++round) {
    CHECK(pthread_mutex_lock(&robust) == 0);
    ++robustCount;
    CHECK(pthread_mutex_unlock(&robust) == 0);
  }
  return unused;
}

TEST(robustMutexesReportAnOwnerThatEnded) {
  pthread_mutexattr_t attributes;
  CHECK(pthread_mutexattr_init(&attributes) == 0);
  CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
  CHECK(pthread_mutex_init(&robust, &attributes) == 0 && !joined(lockAndLeave, &robust));
  CHECK(pthread_mutex_unlock(&robust) == EPERM && pthread_mutex_lock(&robust) == EOWNERDEAD);
  CHECK(pthread_mutex_consistent(&robust) == 0 && pthread_mutex_consistent(&robust) == EINVAL);
  const struct timespec deadline = soon();
  CHECK(pthread_mutex_timedlock(&robust, &deadline) == ETIMEDOUT);
  CHECK(pthread_mutex_unlock(&robust) == 0);
  runOnEachThread(countRobustly, NULL);
  CHECK(robustCount == (long)THREADS * ROUNDS);

  for (int round = 0; round < 200; ++round) {
    CHECK(!joined(lockAndLeave, &robust) && pthread_mutex_trylock(&robust) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&robust) == 0 && pthread_mutex_unlock(&robust) == 0);
  }

  CHECK(!joined(lockAndLeave, &robust) && pthread_mutex_lock(&robust) == EOWNERDEAD);
  CHECK(pthread_mutex_unlock(&robust) == 0 && pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
  CHECK(pthread_mutex_trylock(&robust) == ENOTRECOVERABLE);
}
