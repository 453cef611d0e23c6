// Threads that a sandbox starts for itself.
#include "cases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { kWorkers = 4, kRounds = 5000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t started = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static int arrivals;
static int initialisations;
static int total;
static atomic_int destructions;
static _Thread_local int own;

static void destroy(void *block) {
  free(block);
  ++destructions;
}

static void initialise(void) { initialisations += pthread_key_create(&key, destroy) == 0; }

static void *work(void *result) {
  pthread_once(&once, initialise);
  pthread_setspecific(key, malloc(8));
  pthread_mutex_lock(&mutex);
  ++arrivals;
  pthread_cond_broadcast(&started);
  while (arrivals < kWorkers) {
    pthread_cond_wait(&started, &mutex);
  }
  pthread_mutex_unlock(&mutex);
  for (int i = 0; i < kRounds; ++i) {
    pthread_mutex_lock(&mutex);
    ++total;
    pthread_mutex_unlock(&mutex);
    ++*(int *)opaque(&own);
  }
  *(int *)result = own;
  return result;
}

CASE_UNDER("threads = 4", mutexesConditionsOnceAndKeys) {
  pthread_t workers[kWorkers];
  int results[kWorkers];
  for (int i = 0; i < kWorkers; ++i) {
    EXPECT(pthread_create(&workers[i], NULL, work, &results[i]) == 0);
  }
  for (int i = 0; i < kWorkers; ++i) {
    int *result = NULL;
    EXPECT(pthread_join(workers[i], (void **)&result) == 0 && *result == kRounds);
  }
  EXPECT(total == kWorkers * kRounds && own == 0);
  EXPECT(initialisations == 1 && destructions == kWorkers);
}

static void *overflow(UNUSED void *unused) {
  ((volatile char *)opaque(malloc(1)))[1] = 0;
  return NULL;
}

CASE(aFaultOnAWorkerEndsTheCallThatJoinsIt) {
  pthread_t worker;
  FAULTS(RESET | BOUNDS,
         (pthread_create(&worker, NULL, overflow, NULL), pthread_join(worker, NULL)));
}

static void *announceAndOverflow(void *hasStarted) {
  __atomic_store_n((int *)hasStarted, 1, __ATOMIC_RELEASE);
  return overflow(NULL);
}

CASE(aFaultOnAWorkerLetsACallThatSleepsFinish) {
  int hasStarted = 0;
  pthread_t worker;
  EXPECT(pthread_create(&worker, NULL, announceAndOverflow, &hasStarted) == 0);
  while (!__atomic_load_n(&hasStarted, __ATOMIC_ACQUIRE))
    usleep(1000);
  EXPECT(usleep(200000) == 0);
}

typedef struct {
  JavaVM *vm;
  jobject subject;
  bool faults;
} Errand;

static void *enterAndLeave(void *argument) {
  const Errand *errand = argument;
  JNIEnv *env = NULL;
  (*errand->vm)->AttachCurrentThread(errand->vm, (void **)&env, NULL);
  JNI(MonitorEnter, errand->subject);
  return errand->faults ? overflow(NULL) : NULL;
}

static void runErrand(JNIEnv *env, jobject subject, bool faults) {
  Errand errand = {NULL, JNI(NewGlobalRef, subject), faults};
  pthread_t worker;
  JNI(GetJavaVM, &errand.vm);
  EXPECT(pthread_create(&worker, NULL, enterAndLeave, &errand) == 0);
  EXPECT(pthread_join(worker, NULL) == 0);
}

CASE(aWorkerThatEndsAttachedIsDetached) {
  runErrand(env, subject, false);
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK && JNI(MonitorExit, subject) == JNI_OK);
}

CASE(aFaultOnAnAttachedWorker) { FAULTS(RESET | BOUNDS, runErrand(env, subject, true)); }

CASE(endingAJavaThread) { FAULTS(ABORT | JNI_MISUSE | PERMISSION, pthread_exit(NULL)); }
