// The gate's defaults, its checks of pointers, its rules, and the quotas.
#include "system.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

CASE_UNDER(DEFAULTS, clocksRandomnessAndIdentityNeedNoGrant) {
  struct timespec before;
  struct timespec after;
  uint64_t random[2] = {0, 0};
  char folder[4096];
  EXPECT(clock_gettime(CLOCK_MONOTONIC, &before) == 0);
  EXPECT(nanosleep(&(struct timespec){0, 1000000}, NULL) == 0);
  EXPECT(clock_gettime(CLOCK_MONOTONIC, &after) == 0);
  EXPECT((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 1000000);
  EXPECT(getrandom(random, sizeof random, 0) == sizeof random && random[0] != random[1]);
  EXPECT(getpid() > 0 && getcwd(folder, sizeof folder) == folder);
  EXPECT(write(STDERR_FILENO, "", 0) == 0);
}

CASE_UNDER(DEFAULTS, processesSignalsAndCodeAreOutOfReach) {
  const pid_t child = fork();
  if (child == 0) {
    _exit(0);
  }
  EXPECT(child == -1 && errno == ENOSYS);
  EXPECT_ERRNO(execl(EXPAND("@/absent"), "absent", NULL), ENOSYS);
  EXPECT_ERRNO(syscall(SYS_tgkill, getpid(), getpid(), 0), ENOSYS);
  EXPECT(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  EXPECT_ERRNO(syscall(100000), ENOSYS);
}

CASE_UNDER(DEFAULTS, theDescriptorsOfTheJvmAreOutOfReach) {
  char byte = 0;
  EXPECT(read(STDIN_FILENO, &byte, 1) <= 0);
  for (int file = 3; file < 64; ++file) {
    EXPECT_ERRNO(fcntl(file, F_GETFL), EBADF);
    EXPECT_ERRNO(dup(file), EBADF);
  }
}

CASE_UNDER(DEFAULTS, theEnvironmentHasOnlyTheTimeZone) {
  extern char **environ;
  const int zones = getenv("TZ") != NULL;
  EXPECT(environ != NULL && environ[zones] == NULL);
}

// Maven sets both variables.
CASE_UNDER("env = SUITES_GRANTED, FIXED=value", onlyNamedVariablesPass) {
  EXPECT(strcmp(getenv("SUITES_GRANTED"), "granted") == 0);
  EXPECT(strcmp(getenv("FIXED"), "value") == 0);
  EXPECT(getenv("SUITES_SECRET") == NULL);
}

/// Returns the reading end of a pipe that holds eight bytes.
static int fullPipe(void) {
  int ends[2] = {-1, -1};
  EXPECT(pipe(ends) == 0 && write(ends[1], "12345678", 8) == 8);
  return ends[0];
}

CASE_UNDER(DEFAULTS, readingIntoAShortBuffer) {
  FAULTS(BOUNDS, read(fullPipe(), opaque(malloc(7)), 8));
}

CASE_UNDER(DEFAULTS, readingIntoAShortVector) {
  FAULTS(BOUNDS, readv(fullPipe(), &(struct iovec){opaque(malloc(7)), 8}, 1));
}

CASE_UNDER(DEFAULTS, readingIntoAConstant) {
  FAULTS(PERMISSION, read(fullPipe(), opaque("constant"), 8));
}

CASE_UNDER(DEFAULTS, readingIntoAReadOnlyBuffer) {
  FAULTS(PERMISSION, read(fullPipe(), JNI(GetDirectBufferAddress, MAKE("read-only")), 8));
}

CASE_UNDER(DEFAULTS, readingIntoJavasMemory) {
  char *buffer = JNI(GetDirectBufferAddress, GET("direct", "Ljava/nio/ByteBuffer;"));
  EXPECT(read(fullPipe(), buffer, 8) == 8 && buffer[7] == '8');
  jbyteArray array = GET("bytes", "[B");
  char *pinned = JNI(GetPrimitiveArrayCritical, array, NULL);
  EXPECT(read(fullPipe(), pinned, 8) == 8 && pinned[7] == '8');
  JNI(ReleasePrimitiveArrayCritical, array, pinned, 0);
}

#define ONE_IOCTL "syscall.ioctl = allow if arg0 == 3 and arg1 == 0x541B"

CASE_UNDER(DEFAULTS, noIoctlByDefault) {
  int waiting = 0;
  EXPECT(ioctl(fullPipe(), FIONREAD, &waiting) == -1);
}

CASE_UNDER(ONE_IOCTL, oneIoctlOnOneDescriptor) {
  const int first = fullPipe();
  int number = 0;
  EXPECT(first == 3 && ioctl(first, FIONREAD, &number) == 0 && number == 8);
  EXPECT(ioctl(first, FIONBIO, &number) == -1);
  EXPECT(ioctl(fullPipe(), FIONREAD, &number) == -1);
}

CASE_UNDER(ONE_IOCTL, anAllowedIoctlIsStillBounded) {
  FAULTS(BOUNDS, ioctl(fullPipe(), FIONREAD, opaque(malloc(1))));
}

CASE_UNDER("syscall.getrandom = errno EPERM if arg1 > 8", aRuleChoosesAnErrno) {
  char bytes[9];
  EXPECT(getrandom(bytes, 8, 0) == 8);
  EXPECT_ERRNO(getrandom(bytes, 9, 0), EPERM);
}

CASE_UNDER("syscall.getpid = fault", aRuleFaults) { FAULTS_SAYING(PERMISSION, "getpid", getpid()); }

CASE_UNDER("memory = 16m", mallocReturnsNullPastTheQuota) {
  enum { kBlock = 1 << 20 };
  void *last = NULL;
  int blocks = 0;
  for (void *block; blocks <= 16 && (block = opaque(malloc(kBlock))) != NULL; ++blocks) {
    last = memset(block, 1, kBlock);
  }
  EXPECT(blocks >= 8 && blocks <= 16 && errno == ENOMEM);
  EXPECT(mmap(NULL, 4 * kBlock, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  free(last);
  EXPECT(opaque(malloc(kBlock)) != NULL);
}

CASE_UNDER("memory = 16m; arrays = copy", copiesOfArraysCountAsMemory) {
  jbyteArray array = JNI(NewByteArray, 1 << 20);
  jbyte *held[64];
  int copies = 0;
  while (copies < 64 && (held[copies] = JNI(GetByteArrayElements, array, NULL)) != NULL) {
    ++copies;
  }
  EXPECT(opaque(held) != NULL && copies >= 8 && copies <= 16);
  EXPECT_EXCEPTION("java/lang/OutOfMemoryError");
}

CASE_UNDER("descriptors = 8", descriptorsRunOut) {
  int last = -1;
  for (int file; last < 100 && (file = dup(STDERR_FILENO)) >= 0;) {
    last = file;
  }
  EXPECT(errno == EMFILE && last == 7);
  EXPECT(close(last) == 0 && dup(STDERR_FILENO) == last);
}

CASE_UNDER("references = 1000", globalReferencesRunOut) {
  static jobject held[2000];
  int count = 0;
  while (count < 2000 && (held[count] = JNI(NewGlobalRef, subject)) != NULL) {
    ++count;
  }
  EXPECT(count > 500 && count <= 1000 && JNI(ExceptionCheck));
  while (count > 0) {
    JNI(DeleteGlobalRef, held[--count]);
  }
  EXPECT_EXCEPTION("java/lang/OutOfMemoryError");
  EXPECT(JNI(NewGlobalRef, subject) != NULL);
}

CASE_UNDER("references = 1000", localReferencesRunOut) {
  int count = 0;
  while (count < 2000 && JNI(NewLocalRef, subject) != NULL) {
    ++count;
  }
  THROWS("java.lang.OutOfMemoryError", "references");
  EXPECT(count > 500 && count <= 1000);
}

static void *passThrough(void *gate) {
  pthread_mutex_lock(gate);
  pthread_mutex_unlock(gate);
  return NULL;
}

CASE_UNDER("threads = 2", threadsRunOut) {
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[3];
  pthread_mutex_lock(&gate);
  EXPECT(pthread_create(&threads[0], NULL, passThrough, &gate) == 0);
  EXPECT(pthread_create(&threads[1], NULL, passThrough, &gate) == 0);
  EXPECT(pthread_create(&threads[2], NULL, passThrough, &gate) == EAGAIN);
  pthread_mutex_unlock(&gate);
  EXPECT(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
  EXPECT(pthread_create(&threads[2], NULL, passThrough, &gate) == 0);
  EXPECT(pthread_join(threads[2], NULL) == 0);
}

CASE_UNDER("references = 1000", leakedReferencesAreSweptUnderPressure) {
  for (int i = 0; i < 20000; ++i) {
    EXPECT(JNI(NewGlobalRef, subject) != NULL);
  }
}
