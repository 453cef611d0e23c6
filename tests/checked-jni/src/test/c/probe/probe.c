// The native methods of jnitests.Probe, for tests that take several calls or several threads.
#include "cases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

EXPORT_CASES(ProbeCases)

static atomic_int counter;

NATIVE(jint, Probe_count) { return ++counter; }
NATIVE(jint, Scoped_global) { return ++counter; }
NATIVE(jint, Scoped_object) { return ++counter; }
NATIVE(jint, Scoped_objectAgain) { return ++counter; }
NATIVE(jint, Scoped_method) { return ++counter; }
NATIVE(void, Scoped_fault) { abort(); }
NATIVE(void, Probe_mention, UNUSED jobject parameter) {}

// Faults.

enum { kStoreLine = __LINE__ + 3 };

__attribute__((noinline)) static void storePastEnd(volatile int *numbers, int count) {
  numbers[count] = 1;
}

NATIVE(jint, Probe_lineOfOverflow) { return kStoreLine; }

NATIVE(void, Probe_overflow) {
  storePastEnd(opaque(malloc(10 * sizeof(int))), (int)opaqueNumber(10));
  consume(0);
}

NATIVE(void, Probe_overflowGlobal) {
  static int namedTable[3];
  storePastEnd(opaque(namedTable), 3);
}

NATIVE(void, Probe_overflowLocal) {
  int namedLocal[5];
  storePastEnd(opaque(namedLocal), 5);
}

NATIVE(void, Probe_overflowWithLock) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  storePastEnd(opaque(malloc(1)), 0);
}

NATIVE(void, Probe_overflowHolding, jobject object, jintArray array) {
  static jobject volatile held;
  held = JNI(NewGlobalRef, object);
  JNI(MonitorEnter, held);
  JNI(GetIntArrayElements, array, NULL);
  storePastEnd(JNI(GetPrimitiveArrayCritical, array, NULL), JNI(GetArrayLength, array));
}

NATIVE(void, Probe_throwAndOverflow) {
  JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "pending");
  storePastEnd(opaque(malloc(1)), 0);
}

NATIVE(void, Probe_fatalError, jstring text) {
  JNI(FatalError, JNI(GetStringUTFChars, text, NULL));
}

static long recurse(long depth) {
  static long (*volatile again)(long) = recurse;
  return depth == 0 ? 0 : again(depth - 1) + 1;
}

NATIVE(jlong, Probe_recurse, jlong depth) { return recurse(depth); }

NATIVE(void, Probe_allocateAndFree, jint pairs) {
  for (jint i = 0; i < pairs; ++i) {
    char *block = opaque(malloc(16 + (i % 8 * 24)));
    *block = 1;
    free(block);
  }
}

// Results.

NATIVE(jstring, Probe_asString, jobject object) { return object; }
NATIVE(jobject, Probe_asRunnable, jobject object) { return object; }
NATIVE(jobject, Probe_asInts, jobject object) { return object; }
NATIVE(jobject, Probe_pointerAsObject) { return opaque(malloc(8)); }
NATIVE(jboolean, Probe_asBoolean, jint value) { return (jboolean)value; }

NATIVE(jobject, Probe_deleteAndReturn, jobject object) {
  JNI(DeleteLocalRef, object);
  return object;
}

NATIVE(jobject, Probe_throwAndReturnRubbish) {
  JNI(ThrowNew, JNI(FindClass, "java/lang/IllegalStateException"), "thrown");
  return (jobject)opaqueNumber(0x1238);
}

// Threads and calls back into Java.

NATIVE(jint, Probe_callBack, jobject task) {
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
  return ++counter;
}

NATIVE(void, Probe_meet, jint threads) {
  static atomic_int arrived;
  for (++arrived; arrived < threads;) {
  }
}

NATIVE(void, Probe_exitMonitor, jobject object) { JNI(MonitorExit, object); }

// As jnitests.Probe.Stall.
enum Stall { Spin, SpinPinned, SpinInJni, Sleep, Read, Deadlock, Condition };

NATIVE(void, Probe_stall, jint how, jobject entered) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  int ends[2];
  volatile char *flag = JNI(GetDirectBufferAddress, entered);
  if (how == SpinPinned) {
    JNI(GetPrimitiveArrayCritical, JNI(NewIntArray, 1), NULL);
  } else if (how == Deadlock || how == Condition) {
    pthread_mutex_lock(&mutex);
  }
  *flag = 1;
  while (true) {
    if (how == SpinInJni) {
      JNI(DeleteLocalRef, JNI(NewStringUTF, "spin"));
    } else if (how == Sleep) {
      sleep(1000);
    } else if (how == Read && pipe(ends) == 0) {
      consume(read(ends[0], ends, 1));
    } else if (how == Deadlock) {
      pthread_mutex_lock(&mutex);
    } else if (how == Condition) {
      pthread_cond_wait(&never, &mutex);
    }
  }
}

static void *spinAttached(void *vm) {
  JNIEnv *env = NULL;
  JavaVMAttachArgs options = {JNI_VERSION_1_6, "spinning worker", NULL};
  (*(JavaVM *)vm)->AttachCurrentThreadAsDaemon(vm, (void **)&env, &options);
  while (true) {
  }
}

NATIVE(void, Probe_startSpinningWorker) {
  JavaVM *vm = NULL;
  pthread_t worker;
  JNI(GetJavaVM, &vm);
  pthread_create(&worker, NULL, spinAttached, vm);
}
