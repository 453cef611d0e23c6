// The native methods of jnitests.LoadTest: correct code, beside other threads and near limits.
#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Job {
  jint *elements;
  jsize count;
} Job;

/// Its system calls ask for a security manager and log a denial, which both involve the JVM.
static void *incrementAll(void *argument) {
  const Job *job = argument;
  usleep(15000);
  consume(open("/denied", O_RDONLY));
  consume(write(-1, "", 0));
  for (jsize i = 0; i < job->count; i++)
    ++job->elements[i];
  return NULL;
}

NATIVE(void, LoadTest_incrementOnWorkers, jintArray array) {
  const jsize half = JNI(GetArrayLength, array) / 2;
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  Job jobs[2] = {{elements, half}, {elements + half, half}};
  pthread_t workers[2];
  for (int i = 0; i < 2; i++)
    pthread_create(&workers[i], NULL, incrementAll, &jobs[i]);
  for (int i = 0; i < 2; i++)
    pthread_join(workers[i], NULL);
  ++elements[0];
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
}

static jint *_Atomic lent;

NATIVE(void, LoadTest_lendCritical, jintArray array, jobject flags) {
  atomic_char *hasBeenRead = JNI(GetDirectBufferAddress, flags);
  lent = JNI(GetPrimitiveArrayCritical, array, NULL);
  while (*hasBeenRead == 0)
    usleep(1000);
  usleep(400000);
  JNI(ReleasePrimitiveArrayCritical, array, lent, 0);
}

NATIVE(void, LoadTest_copyFromLent, jintArray array, jobject flags) {
  atomic_char *hasBeenRead = JNI(GetDirectBufferAddress, flags);
  while (lent == NULL)
    usleep(1000);
  const jint first = lent[0];
  *hasBeenRead = 1;
  usleep(200000);
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  elements[0] = first;
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
}

NATIVE(void, LoadTest_compute, jobject flags) {
  for (volatile char *isComputing = JNI(GetDirectBufferAddress, flags);;)
    *isComputing = 1;
}

typedef struct Spinner {
  const jint *elements;
  atomic_int first;
  atomic_bool isOver;
} Spinner;

__attribute__((noinline)) static bool isOver(Spinner *spinner) { return spinner->isOver; }

static void *readAndSpin(void *argument) {
  Spinner *spinner = argument;
  spinner->first = spinner->elements[0];
  while (!isOver(spinner)) {
  }
  return NULL;
}

NATIVE(jint, LoadTest_readOnSpinningWorker, jintArray array) {
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  Spinner spinner = {.elements = elements};
  pthread_t worker = 0;
  pthread_create(&worker, NULL, readAndSpin, &spinner);
  while (spinner.first == 0)
    usleep(1000);
  JNI(ReleasePrimitiveArrayCritical, array, elements, JNI_ABORT);
  spinner.isOver = true;
  pthread_join(worker, NULL);
  return spinner.first;
}

NATIVE(jobject, LoadTest_overFreedBlock, jbyte value, jint size) {
  void *block = opaque(malloc(size));
  jobject buffer = JNI(NewDirectByteBuffer, memset(block, value, size), size);
  free(block);
  return buffer;
}

NATIVE(jint, LoadTest_firstElement, jbyteArray array) {
  jbyte *elements = opaque(JNI(GetByteArrayElements, array, NULL));
  if (elements == NULL)
    return -1;
  const jint first = (unsigned char)elements[0];
  JNI(ReleaseByteArrayElements, array, elements, JNI_ABORT);
  return first;
}

NATIVE(jint, LoadTest_firstCharacter, jstring text) {
  const char *chars = JNI(GetStringUTFChars, text, NULL);
  if (chars == NULL)
    return -1;
  const jint first = (unsigned char)chars[0];
  JNI(ReleaseStringUTFChars, text, chars);
  return first;
}

NATIVE(void, LoadTest_referBriefly, jobject object, jint times) {
  for (jint i = 0; i < times && !JNI(ExceptionCheck); i++)
    JNI(DeleteGlobalRef, JNI(NewGlobalRef, object));
}

NATIVE(void, LoadTest_holdGlobals, jint count) {
  static jobject *volatile held;
  jobject *more = malloc((count + 1) * sizeof(jobject));
  more[count] = (jobject)held;
  held = more;
  for (jint i = 0; i < count; ++i) {
    more[i] = JNI(NewGlobalRef, self);
    if (more[i] == NULL) {
      return;
    }
  }
}

NATIVE(void, LoadTest_holdLocals, jint count) {
  while (count-- > 0 && JNI(NewLocalRef, self) != NULL) {
  }
}

NATIVE(jboolean, LoadTest_canAllocate, jlong size) {
  void *block = opaque(malloc(size));
  free(block);
  return block != NULL;
}

NATIVE(jobject, LoadTest_part, jobject buffer, jint offset, jint size) {
  return JNI(NewDirectByteBuffer, (char *)JNI(GetDirectBufferAddress, buffer) + offset, size);
}

NATIVE(jobject, LoadTest_overElements, jbyteArray array) {
  jbyte *elements = JNI(GetByteArrayElements, array, NULL);
  if (elements == NULL)
    return NULL;
  jobject buffer = JNI(NewDirectByteBuffer, elements, JNI(GetArrayLength, array));
  JNI(ReleaseByteArrayElements, array, elements, JNI_ABORT);
  return buffer;
}
