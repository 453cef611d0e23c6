// The native methods of jnitests.LoadTest: correct code, beside other threads and near limits.
#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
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
  atomic_char *state = JNI(GetDirectBufferAddress, flags);
  for (state[0] = 1; state[1] == 0;) {
  }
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
