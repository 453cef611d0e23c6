// The native methods of jnitests.Fragile: handles, locks and files, and faults in the midst of
// them.
#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMebibyte = 1 << 20 };

static void overflow(void) { ((volatile char *)opaque(malloc(1)))[1] = 0; }

static void perform(JNIEnv *env, jobject task) {
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
}

#define TEXT(string) JNI(GetStringUTFChars, string, NULL)

// Handles.

static volatile int attempts;

NATIVE(jlong, Fragile_open, jlong value) {
  jlong *session = malloc(sizeof *session);
  *session = value;
  return (jlong)session;
}

NATIVE(jlong, Fragile_read, jlong handle) {
  volatile jlong *session = (jlong *)handle;
  ++attempts;
  return *session;
}

NATIVE(jlong, Fragile_readPointer, const volatile jlong *session) {
  ++attempts;
  return *session;
}

NATIVE(jint, Fragile_attempts) { return attempts; }
NATIVE(void, Fragile_close, jlong handle) { free((void *)handle); }
NATIVE(jlong, Fragile_keep, jobject object) { return (jlong)JNI(NewGlobalRef, object); }
NATIVE(jobject, Fragile_fetch, jlong handle) { return JNI(NewLocalRef, (jobject)handle); }
NATIVE(jboolean, Fragile_isNull, jlong number) { return opaque((void *)number) == NULL; }

// Locks, as jnitests.Fragile.Lock.

enum Lock { Mutex, Recursive, ReadWrite, Spin, Stream, Once };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive;
static pthread_rwlock_t readWrite = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Thread_local jlong lockedHandle;

__attribute__((constructor)) static void makeLocks(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&recursive, &attributes);
  pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
}

__attribute__((noinline)) static void readLockedHandle(void) {
  consume(*(jlong *)opaqueNumber(lockedHandle));
}

NATIVE(void, Fragile_readLocked, jint lock, jlong handle, jobject first) {
  if (first != NULL) {
    perform(env, first);
  }
  lockedHandle = handle;
  if (lock == Mutex) {
    pthread_mutex_lock(&mutex);
    readLockedHandle();
    pthread_mutex_unlock(&mutex);
  } else if (lock == Recursive) {
    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&recursive);
    readLockedHandle();
    pthread_mutex_unlock(&recursive);
    pthread_mutex_unlock(&recursive);
  } else if (lock == ReadWrite) {
    pthread_rwlock_wrlock(&readWrite);
    readLockedHandle();
    pthread_rwlock_unlock(&readWrite);
  } else if (lock == Spin) {
    pthread_spin_lock(&spin);
    readLockedHandle();
    pthread_spin_unlock(&spin);
  } else if (lock == Stream) {
    flockfile(stderr);
    readLockedHandle();
    funlockfile(stderr);
  } else {
    pthread_once(&once, readLockedHandle);
  }
}

NATIVE(jlong, Fragile_readAfter, jlong handle, jobject first) {
  perform(env, first);
  return JNI(ExceptionCheck) ? 0 : *(jlong *)opaqueNumber(handle);
}

NATIVE(void, Fragile_readInMonitor, jobject object, jlong handle, jobject first) {
  if (first != NULL) {
    perform(env, first);
  }
  JNI(MonitorEnter, object);
  consume(*(jlong *)opaqueNumber(handle));
  JNI(MonitorExit, object);
}

NATIVE(void, Fragile_enterBoth, jobject first, jobject between, jobject second) {
  JNI(MonitorEnter, first);
  perform(env, between);
  JNI(MonitorEnter, second);
  JNI(MonitorExit, second);
  JNI(MonitorExit, first);
}

NATIVE(void, Fragile_takeMutex) { pthread_mutex_lock(&mutex); }

/// Trades the mutex that an earlier call took for another lock, and reads under that.
NATIVE(void, Fragile_readAfterTradingLocks, jlong handle) {
  pthread_rwlock_wrlock(&readWrite);
  pthread_mutex_unlock(&mutex);
  consume(*(jlong *)opaqueNumber(handle));
  pthread_rwlock_unlock(&readWrite);
}

static void *overflowOnThread(UNUSED void *unused) {
  overflow();
  return NULL;
}

NATIVE(void, Fragile_overflowOnThread) {
  pthread_t thread;
  pthread_create(&thread, NULL, overflowOnThread, NULL);
  pthread_join(thread, NULL);
}

// Files.

NATIVE(void, Fragile_openFile, jstring path, jboolean writes) {
  static volatile int kept;
  kept = open(TEXT(path), writes ? O_RDWR : O_RDONLY);
  if (kept < 0) {
    abort();
  }
}

NATIVE(void, Fragile_mapFile, jstring path) {
  static void *volatile kept;
  const int file = open(TEXT(path), O_RDWR);
  kept = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (kept == MAP_FAILED) {
    abort();
  }
}

NATIVE(jboolean, Fragile_lockFile, jstring path) {
  const int file = open(TEXT(path), O_RDWR);
  return flock(file, LOCK_EX | LOCK_NB) == 0;
}

NATIVE(void, Fragile_poll, jobject first) {
  perform(env, first);
  while (true) {
    usleep(1000);
  }
}

static FILE *logFile;

static void writeLog(JNIEnv *env, jstring path, jstring text) {
  if (logFile == NULL) {
    logFile = fopen(TEXT(path), "a");
  }
  fputs(TEXT(text), logFile);
}

NATIVE(void, Fragile_log, jstring path, jstring text) { writeLog(env, path, text); }
NATIVE(void, Fragile_logOnce, jstring path, jstring text) { writeLog(env, path, text); }
NATIVE(void, Fragile_logForObject, jstring path, jstring text) { writeLog(env, path, text); }
NATIVE(void, Fragile_logRubbish) { consume((long)fwrite(opaque("x"), 1, kMebibyte, logFile)); }

static void logExit(void) { fputs(" exit", logFile); }

NATIVE(void, Fragile_logAtExit) { atexit(logExit); }

NATIVE(void, Fragile_fillPipe) {
  int ends[2];
  if (pipe(ends) != 0) {
    abort();
  }
  fcntl(ends[1], F_SETFL, O_NONBLOCK);
  while (write(ends[1], "full", 4) > 0) {
  }
  fcntl(ends[1], F_SETFL, 0);
  fputs("stuck", fdopen(ends[1], "w"));
}

// Leaks.

struct Node {
  struct Node *next;
  jobject object;
  char *payload;
};

NATIVE(void, Fragile_leak, jobject object) {
  struct Node *first = opaque(calloc(1, sizeof *first));
  first->next = opaque(calloc(1, sizeof *first));
  first->next->next = first;
  first->next->object = JNI(NewGlobalRef, object);
  first->next->payload = memset(opaque(malloc(kMebibyte)), 1, kMebibyte);
  overflow();
}

NATIVE(void, Fragile_leakMapping) {
  char *pages = mmap(NULL, kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *(volatile char *)pages = 1;
  overflow();
}

NATIVE(void, Fragile_leakFiles, jstring path) {
  if (open(TEXT(path), O_RDONLY) < 0 || fgetc(fopen(TEXT(path), "r")) == EOF) {
    abort();
  }
  overflow();
}

NATIVE(void, Fragile_leakStreamsIntoLocals, jstring path) {
  char *text = NULL;
  size_t size = 0;
  char memory[16];
  char buffer[64];
  FILE *file = fopen(TEXT(path), "w");
  if (fputs("lost", open_memstream(&text, &size)) == EOF ||
      fputs("lost", fmemopen(memory, sizeof memory, "w")) == EOF ||
      setvbuf(file, buffer, _IOFBF, sizeof buffer) != 0 || fputs("lost", file) == EOF) {
    abort();
  }
  overflow();
}

static jlong *volatile keptPointer;
static volatile uintptr_t keptInteger;
static volatile int keptDescriptor;
static FILE *volatile keptStream;

/// Each thing is named in a different way.
NATIVE(void, Fragile_keepAndOverflow, jstring path, jlongArray handles) {
  jlong *blocks[3];
  for (int i = 0; i < 3; ++i) {
    *(blocks[i] = malloc(sizeof(jlong))) = 1L << i;
  }
  keptPointer = blocks[0];
  keptInteger = (uintptr_t)opaqueNumber((long)blocks[1]);
  JNI(SetLongArrayRegion, handles, 0, 1, &(jlong){(jlong)blocks[2]});
  keptDescriptor = open(TEXT(path), O_RDONLY);
  keptStream = fopen(TEXT(path), "r");
  overflow();
}

NATIVE(jlong, Fragile_sumKept) {
  char first = 0;
  if (read(keptDescriptor, &first, 1) != 1 || fgetc(keptStream) != first) {
    abort();
  }
  return *keptPointer + *(jlong *)keptInteger;
}

NATIVE(jlong, Fragile_serve, jlong handle, jint index) {
  const jlong base = handle != 0 ? *(jlong *)handle : 0;
  volatile char *scratch = opaque(malloc(index < 64 ? 64 : kMebibyte));
  scratch[index < 64 ? index : 0] = 1;
  const jlong result = base + scratch[index] + index;
  free((void *)scratch);
  return result;
}

// Threads that end.

static pthread_key_t key;
static _Atomic int destroyed;

static void destroy(void *value) {
  free(value);
  ++destroyed;
}

static void makeKey(void) { pthread_key_create(&key, destroy); }

NATIVE(void, Fragile_useKey) {
  static pthread_once_t keyOnce = PTHREAD_ONCE_INIT;
  pthread_once(&keyOnce, makeKey);
  pthread_setspecific(key, malloc(kMebibyte));
}

static void createFile(void *path) {
  close(open(path, O_WRONLY | O_CREAT, 0600));
  ++destroyed;
}

NATIVE(void, Fragile_createAtThreadEnd, jstring path) {
  pthread_key_t creator;
  pthread_key_create(&creator, createFile);
  pthread_setspecific(creator, strdup(TEXT(path)));
}

static char *pathAtExit;

static void createFileAtExit(void) { createFile(pathAtExit); }

NATIVE(void, Fragile_createAtExit, jstring path) {
  pathAtExit = strdup(TEXT(path));
  atexit(createFileAtExit);
}

NATIVE(jint, Fragile_keysDestroyed) { return destroyed; }
