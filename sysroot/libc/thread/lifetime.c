// Creating, ending and joining threads. The gate supplies their stacks and thread-locals.
#include <cheri/gate_calls.h>
#include <setjmp.h>

#include "port.h"

/// A thread from `pthread_create`. Whoever joins it frees it; a detached one frees itself.
struct StartedThread {
  struct Thread thread;
  union {
    void *(*routine)(void *);
    int (*c11Routine)(void *);
  };
  void *argument;
  bool isC11;
};

/// Where `pthread_exit` goes. Null on a thread that `pthread_create` did not make.
static _Thread_local jmp_buf *exitPoint;
static volatile int startedCount;

static void nothing(void) {}
weak_alias(nothing, __pthread_tsd_run_dtors);
weak_alias(nothing, __dl_thread_cleanup);

static void releaseThreadData(void) {
  __pthread_self()->canceldisable = PTHREAD_CANCEL_DISABLE;
  __pthread_tsd_run_dtors();
  __dl_thread_cleanup();
}

static void *runRoutine(const struct StartedThread *started) {
  if (started->isC11)
    return (void *)(intptr_t)started->c11Routine(started->argument);
  return started->routine(started->argument);
}

/// Returns the word that a joiner waits on, which the gate zeroes once the thread is gone.
static int *runStarted(void *argument) {
  struct StartedThread *started = argument;
  pthread_t self = __cheri_self = &started->thread.musl;
  jmp_buf exited;
  exitPoint = &exited;
  // Nobody could join a thread that has been abandoned.
  holdLock(&self->detach_state, nullptr);
  if (!setjmp(exited))
    self->result = runRoutine(started);
  releaseThreadData();
  dropLock(&self->detach_state);

  if (a_fetch_add(&startedCount, -1) == 1 && __cheri_is_program)
    __wake(&startedCount, 1, 1);
  if (a_cas(&self->detach_state, DT_JOINABLE, DT_EXITING) == DT_JOINABLE)
    return (int *)&self->detach_state;
  free(started);
  return nullptr;
}

int __pthread_create(pthread_t *created, const pthread_attr_t *attributes, void *(*routine)(void *),
                     void *argument) {
  bool isC11 = attributes == __ATTRP_C11_THREAD;
  pthread_attr_t chosen = {._a_stacksize = __default_stacksize};
  if (attributes && !isC11)
    chosen = *attributes;

  struct StartedThread *started = malloc(sizeof *started);
  if (!started)
    return EAGAIN;
  *started = (struct StartedThread){.routine = routine, .argument = argument, .isC11 = isC11};
  initThread(&started->thread, chosen._a_detach ? DT_DETACHED : DT_JOINABLE);
  started->thread.musl.map_base = (unsigned char *)started;
  started->thread.blockedSignals = currentThread()->blockedSignals;
  // As in glibc, the new thread can rely on this having been stored.
  *created = &started->thread.musl;

  __cheri_enable_locks();
  a_inc(&startedCount);
  if (__syscall(CHERI_GATE_START_THREAD, runStarted, started, chosen._a_stacksize) >= 0)
    return 0;
  a_dec(&startedCount);
  free(started);
  return EAGAIN;
}
weak_alias(__pthread_create, pthread_create);

/// A program outlives its first thread until the last one ends.
static _Noreturn void exitFirstThread(pthread_t self) {
  releaseThreadData();
  a_store(&self->detach_state, DT_EXITED);
  __wake(&self->detach_state, INT_MAX, 1);
  for (int count; (count = startedCount);)
    __futexwait(&startedCount, count, 1);
  exit(0);
}

_Noreturn void __pthread_exit(void *result) {
  if (!exitPoint && !__cheri_is_program)
    __cheri_abort("pthread_exit on a thread that belongs to Java");
  pthread_t self = __pthread_self();
  self->canceldisable = PTHREAD_CANCEL_DISABLE;
  self->result = result;
  while (self->cancelbuf)
    _pthread_cleanup_pop(self->cancelbuf, 1);
  if (exitPoint)
    longjmp(*exitPoint, 1);
  exitFirstThread(self);
}
weak_alias(__pthread_exit, pthread_exit);

static int joinBy(pthread_t thread, void **result, const struct timespec *deadline) {
  if (thread == __pthread_self())
    return EDEADLK;
  for (int state; (state = thread->detach_state) != DT_EXITED;) {
    if (state == DT_DETACHED)
      return EINVAL;
    int error = __timedwait_cp(&thread->detach_state, state, CLOCK_REALTIME, deadline, 1);
    if (error == ETIMEDOUT || error == EINVAL)
      return error;
  }
  if (result)
    *result = thread->result;
  free(thread->map_base); // Null for a program's first thread, which lies in its thread-locals.
  return 0;
}
weak_alias(joinBy, pthread_timedjoin_np);

int __pthread_join(pthread_t thread, void **result) { return joinBy(thread, result, nullptr); }
weak_alias(__pthread_join, pthread_join);

weak int pthread_tryjoin_np(pthread_t thread, void **result) {
  return thread->detach_state == DT_JOINABLE ? EBUSY : __pthread_join(thread, result);
}
