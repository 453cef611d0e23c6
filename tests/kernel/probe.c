// The sandbox class of the gate's tests. It makes whatever system call it is told to.
#include <cheri/builtins.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

void *Java_call(long number, void *a, void *b, void *c, void *d, void *e, void *f) {
  return __cheri_host_pointer(CHERI_SERVICE_GATE, number, a, b, c, d, e, f);
}

long Java_load(const volatile char *from) { return *from; }

/// A name with each kind of escape, for `cheri-jni inspect`.
long Java_a_b_1c_D_load___3Ljava_lang_String_2(void) { return 0; }

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *passThrough(void *argument) {
  pthread_mutex_lock(&held);
  pthread_mutex_unlock(&held);
  return argument;
}

/// Starts up to 16 threads that all live at once, joins them, and returns how many started.
long Java_crowd(void) {
  pthread_t threads[16];
  long started = 0;
  pthread_mutex_lock(&held);
  while (started < 16 && pthread_create(&threads[started], NULL, passThrough, NULL) == 0)
    ++started;
  pthread_mutex_unlock(&held);
  for (long index = 0; index < started; ++index)
    pthread_join(threads[index], NULL);
  return started;
}

static void *overflow(void *block) {
  ((volatile char *)block)[4] = 1;
  return NULL;
}

long Java_faultOnWorker(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, overflow, malloc(4));
  return pthread_join(thread, NULL);
}

long Java_deadlock(void) {
  pthread_t thread;
  pthread_mutex_lock(&held);
  pthread_create(&thread, NULL, passThrough, NULL);
  return pthread_join(thread, NULL);
}

long Java_share(pthread_mutex_t *mutex, long robustness) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  return pthread_mutexattr_setrobust(&attributes, (int)robustness) ||
         pthread_mutex_init(mutex, &attributes);
}

long Java_lock(pthread_mutex_t *mutex) { return pthread_mutex_lock(mutex); }
long Java_tryLock(pthread_mutex_t *mutex) { return pthread_mutex_trylock(mutex); }
long Java_unlock(pthread_mutex_t *mutex) { return pthread_mutex_unlock(mutex); }

/// With no name, it has the loopback addresses of both families to sort.
long Java_resolve(const char *name) {
  const struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG | AI_NUMERICHOST | AI_NUMERICSERV};
  struct addrinfo *list = NULL;
  return getaddrinfo(name, "80", &hints, &list);
}

/// Watches two files with a pointer as each one's data, and adds up what the pointers lead to.
long Java_followEvents(long first, long second, long frees) {
  static const long constant = 300;
  long *const block = malloc(sizeof *block);
  *block = 21;
  const int set = epoll_create1(0);
  epoll_ctl(set, EPOLL_CTL_ADD, (int)first, &(struct epoll_event){EPOLLOUT, {.ptr = block}});
  epoll_ctl(set, EPOLL_CTL_ADD, (int)second,
            &(struct epoll_event){EPOLLOUT, {.ptr = (void *)&constant}});
  if (frees) {
    free(block);
    *(volatile long *)malloc(sizeof *block) = 1;
  }
  struct epoll_event events[2];
  if (epoll_wait(set, events, 2, 0) != 2)
    return -1;
  return *(const long *)events[0].data.ptr + *(const long *)events[1].data.ptr;
}
