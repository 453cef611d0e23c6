// The native methods of jnitests.Prebuilt that use mapped files, signals and `epoll`.
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static char *mapped;

NATIVE(void, Prebuilt_mapFile, jstring path, jint size, jboolean closes) {
  const int file = open(JNI(GetStringUTFChars, path, NULL), O_RDONLY);
  mapped = mmap(mapped, size, PROT_READ, MAP_SHARED | (mapped != NULL ? MAP_FIXED : 0), file, 0);
  if (mapped == MAP_FAILED || (closes && close(file) != 0)) {
    abort();
  }
}

NATIVE(jobject, Prebuilt_lendMapped, jint offset, jint size) {
  return JNI(NewDirectByteBuffer, mapped + offset, size);
}

NATIVE(jint, Prebuilt_offsetInMapping, jobject buffer) {
  return (jint)((char *)JNI(GetDirectBufferAddress, buffer) - mapped);
}

NATIVE(jint, Prebuilt_truncate, jint file) { return ftruncate(file, 0); }

static volatile sig_atomic_t ticks;

/// After this many, if it is not zero, the timer stops. Before Linux 5.19 each signal starts a
/// brokered call again, so on a busy machine the last call might otherwise never finish.
static volatile sig_atomic_t mostTicks;
static timer_t timer;

static void tick(int signal) {
  ticks += signal == SIGUSR1;
  if (ticks == mostTicks) {
    timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
  }
}

/// Its signals go to this thread, whose handler lacks `SA_RESTART`.
static void startTicking(int most) {
  ticks = 0;
  mostTicks = most;
  const struct sigaction action = {.sa_handler = tick};
  struct sigaction kept;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
  event._sigev_un._tid = gettid();
  const struct itimerspec period = {{0, 200000}, {0, 200000}};
  if (sigaction(SIGUSR1, &action, NULL) != 0 || sigaction(SIGUSR1, NULL, &kept) != 0 ||
      kept.sa_handler != tick || (kept.sa_flags & (SA_RESTART | SA_SIGINFO)) != 0 ||
      timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
      timer_settime(timer, 0, &period, NULL) != 0) {
    abort();
  }
}

NATIVE(jint, Prebuilt_accessUnderSignals, jstring path) {
  const char *text = JNI(GetStringUTFChars, path, NULL);
  startTicking(500);
  int error = 0;
  while (error == 0 && ticks < mostTicks) {
    error = access(text, R_OK) == 0 ? 0 : errno;
  }
  timer_delete(timer);
  return error;
}

NATIVE(jint, Prebuilt_readUnderSignals) {
  int ends[2];
  char byte = 0;
  startTicking(0);
  const int error = pipe(ends) == 0 && read(ends[0], &byte, 1) < 0 ? errno : 0;
  timer_delete(timer);
  return error;
}

NATIVE(void, Prebuilt_watch, jint sets, jint files) {
  const int first = eventfd(0, 0);
  for (int made = 1; made < files; ++made) {
    eventfd(0, 0);
  }
  for (int made = 0; made < sets; ++made) {
    const int set = epoll_create1(0);
    for (int file = first; file < first + files; ++file) {
      if (epoll_ctl(set, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = EPOLLIN}) != 0) {
        abort();
      }
    }
  }
}
