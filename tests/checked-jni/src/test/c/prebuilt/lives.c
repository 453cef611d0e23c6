// The native methods of jnitests.Prebuilt that start, crash and end things.
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int counter;
static jint secret;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

NATIVE(void, Prebuilt_initialise, jint value) { secret = value; }
NATIVE(jint, Prebuilt_secret) { return secret; }
NATIVE(jint, Prebuilt_pid) { return getpid(); }
NATIVE(jint, Prebuilt_count) { return ++counter; }
NATIVE(jint, Prebuilt_countInObject) { return ++counter; }
NATIVE(jint, Prebuilt_countInMethod) { return ++counter; }

__attribute__((noinline)) static void storeThrough(volatile int *pointer) { *pointer = 1; }

static long recurse(long depth) {
  static long (*volatile again)(long) = recurse;
  return again(depth + 1) + 1;
}

static void *crashLater(void *delay) {
  usleep((useconds_t)(uintptr_t)delay);
  storeThrough(NULL);
  return NULL;
}

// As jnitests.Prebuilt.Crash.
enum Crash { Store, Call, Divide, Overflow, Abort, FreeTwice, OnThread, Exit };

NATIVE(void, Prebuilt_crash, jint how) {
  void *volatile block = malloc(8);
  pthread_t worker;
  switch (how) {
  case Store:
    storeThrough(opaque(NULL));
    break;
  case Call:
    ((void (*)(void))opaque((void *)16))();
    break;
  case Divide:
    consume(opaqueNumber(1) / opaqueNumber(0));
    break;
  case Overflow:
    consume(recurse(0));
    break;
  case Abort:
    abort();
  case FreeTwice:
    free(block);
    free(block);
    break;
  case OnThread:
    pthread_create(&worker, NULL, crashLater, NULL);
    pthread_join(worker, NULL);
    break;
  default:
    exit(3);
  }
  consume(0);
}

NATIVE(void, Prebuilt_crashLater) {
  pthread_t worker;
  pthread_create(&worker, NULL, crashLater, (void *)200000);
}

NATIVE(void, Prebuilt_misuse, jboolean withLock) {
  if (withLock) {
    pthread_mutex_lock(&mutex);
  }
  JNI(GetArrayLength, NULL);
  consume(0);
}

NATIVE(void, Prebuilt_spin, jobject entered) {
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      entered);
  while (opaqueNumber(1)) {
  }
}

// Like a stub of lld's, it has no unwind rules. It leads to itself.
jint endlessStub(void);
__asm__(".pushsection .text\n"
        "endlessStub: jmp *1f(%rip)\n"
        ".data\n"
        "1: .quad endlessStub\n"
        ".popsection");

NATIVE(jint, Prebuilt_spinInAStub) { return endlessStub() + 1; }

NATIVE(jint, Prebuilt_callBack, jobject task) {
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
  return JNI(ExceptionCheck) ? -1 : ++counter;
}

NATIVE(jlong, Prebuilt_open, jint value) {
  jint *block = malloc(sizeof *block);
  *block = value;
  return (jlong)block;
}

NATIVE(jint, Prebuilt_readLocked, jlong handle) {
  pthread_mutex_lock(&mutex);
  const jint value = *(volatile jint *)handle;
  pthread_mutex_unlock(&mutex);
  return value;
}

NATIVE(jint, Prebuilt_mebibytesThatFit) {
  enum { kMost = 4096 };
  static void *blocks[kMost];
  jint count = 0;
  while (count < kMost && (blocks[count] = malloc(1 << 20)) != NULL) {
    ++count;
  }
  for (jint i = 0; i < count; ++i) {
    free(blocks[i]);
  }
  return count;
}

static void *idle(UNUSED void *nothing) {
  pause();
  return NULL;
}

NATIVE(jint, Prebuilt_threadsThatFit) {
  jint count = 0;
  for (pthread_t worker; count < 100 && pthread_create(&worker, NULL, idle, NULL) == 0;) {
    ++count;
  }
  return count;
}

NATIVE(jstring, Prebuilt_variable, jstring name) {
  return JNI(NewStringUTF, getenv(JNI(GetStringUTFChars, name, NULL)));
}

NATIVE(jint, Prebuilt_openFile, jstring path, jboolean toWrite) {
  const int file = open(JNI(GetStringUTFChars, path, NULL), toWrite ? O_WRONLY : O_RDONLY);
  return file >= 0 ? file : -errno;
}

NATIVE(jint, Prebuilt_readDescriptor, jobject descriptor) {
  jfieldID field = JNI(GetFieldID, JNI(GetObjectClass, descriptor), "fd", "I");
  char first = 0;
  return read(JNI(GetIntField, descriptor, field), &first, 1) == 1 ? first : -errno;
}

static void sayGoodbye(void) { printf("exit handler\n"); }

NATIVE(void, Prebuilt_printUnflushed) {
  static char buffer[256];
  (void)setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  printf("buffered\n");
  (void)atexit(sayGoodbye);
}

static void countEnd(UNUSED void *value) { counter += 100; }

NATIVE(void, Prebuilt_countAtThreadEnd) {
  pthread_key_t key;
  pthread_key_create(&key, countEnd);
  pthread_setspecific(key, &counter);
}

static volatile sig_atomic_t handled;
static void noteSignal(int signal) { handled = signal; }

NATIVE(jint, Prebuilt_handleOwnSignal, jint number) {
  (void)signal(number, noteSignal);
  (void)raise(number);
  return handled;
}

/// Several threads allocate, fill, check, resize and free blocks, and pass them to each other.
static void *churn(void *seed) {
  enum { kSlots = 512, kRounds = 20000 };
  static _Atomic(size_t *) slots[kSlots];
  unsigned state = (unsigned)(uintptr_t)seed;
  for (int round = 0; round < kRounds; ++round) {
    const size_t words = 1 + (rand_r(&state) % (round % 64 == 0 ? 60000 : 200));
    const size_t alignment = (size_t)16 << (rand_r(&state) % 14);
    size_t *block = round % 7 == 0 ? aligned_alloc(alignment, words * sizeof *block)
                                   : calloc(words, sizeof *block);
    if (round % 7 == 0 ? (uintptr_t)block % alignment != 0 : block[0] + block[words - 1] != 0) {
      return "a new block is wrong";
    }
    block[0] = block[words - 1] = words;
    size_t *old = atomic_exchange(&slots[rand_r(&state) % kSlots], block);
    if (old != NULL) {
      size_t *grown = realloc(old, 2 * old[0] * sizeof *old);
      if (grown[grown[0] - 1] != grown[0]) {
        return "a block has changed";
      }
      free(grown);
    }
  }
  return NULL;
}

NATIVE(jstring, Prebuilt_churnHeap) {
  enum { kWorkers = 3 };
  pthread_t workers[kWorkers];
  void *problem = NULL;
  for (uintptr_t i = 0; i < kWorkers; ++i) {
    pthread_create(&workers[i], NULL, churn, (void *)i);
  }
  for (int i = 0; i < kWorkers; ++i) {
    void *result = NULL;
    pthread_join(workers[i], &result);
    problem = result != NULL ? result : problem;
  }
  return JNI(NewStringUTF, problem);
}
