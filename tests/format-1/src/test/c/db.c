// The natives of cherijni.released.Db. The released compiler builds this, so it may use only what
// that release had.
#include <errno.h>
#include <jni.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NATIVE(type, name, ...)                                                                    \
  JNIEXPORT type Java_cherijni_released_Db_##name(                                                 \
      [[maybe_unused]] JNIEnv *env, [[maybe_unused]] jclass self __VA_OPT__(, ) __VA_ARGS__)

enum { kMostThreads = 8, kBlockSize = 4 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static jmethodID twice;
static jint total;
static _Thread_local jint ownTotal;

NATIVE(void, initIDs) { twice = (*env)->GetStaticMethodID(env, self, "twice", "(I)I"); }

NATIVE(jdouble, mix, jbyte small, jlong large, jfloat real, jstring text) {
  return small + (jdouble)large + real + (*env)->GetStringLength(env, text) +
         (*env)->CallStaticIntMethod(env, self, twice, small);
}

NATIVE(void, square, jintArray array, jint length) {
  jint *values = (*env)->GetIntArrayElements(env, array, NULL);
  for (jint index = 0; index < length; index++)
    values[index] *= values[index];
  (*env)->ReleaseIntArrayElements(env, array, values, 0);
}

NATIVE(jstring, variable, jstring name) {
  const char *chars = (*env)->GetStringUTFChars(env, name, NULL);
  const char *value = getenv(chars);
  (*env)->ReleaseStringUTFChars(env, name, chars);
  return value == NULL ? NULL : (*env)->NewStringUTF(env, value);
}

/// Returns zero, or an `errno`.
NATIVE(jint, appendDouble, jstring path) {
  const char *chars = (*env)->GetStringUTFChars(env, path, NULL);
  FILE *file = fopen(chars, "r+");
  const int error = errno;
  (*env)->ReleaseStringUTFChars(env, path, chars);
  if (file == NULL)
    return error;
  char line[16];
  const bool done = fgets(line, sizeof line, file) != NULL && fseek(file, 0, SEEK_END) == 0 &&
                    fprintf(file, " %ld", 2 * strtol(line, NULL, 10)) > 0;
  return fclose(file) == 0 && done ? 0 : EIO;
}

NATIVE(jint, add, jint amount) {
  pthread_mutex_lock(&mutex);
  const jint result = total += amount;
  pthread_mutex_unlock(&mutex);
  return result;
}

static void *count(void *rounds) {
  for (jint round = 0; round < *(jint *)rounds; round++) {
    Java_cherijni_released_Db_add(NULL, NULL, 1);
    ownTotal++;
  }
  return (void *)(intptr_t)ownTotal;
}

/// Returns the sum of what the threads counted for themselves, or -1.
NATIVE(jint, countOnThreads, jint threads, jint rounds) {
  pthread_t started[kMostThreads];
  for (jint index = 0; index < threads; index++)
    if (pthread_create(&started[index], NULL, count, &rounds) != 0)
      return -1;
  jint sum = 0;
  for (jint index = 0; index < threads; index++) {
    void *result;
    pthread_join(started[index], &result);
    sum += (jint)(intptr_t)result;
  }
  return sum;
}

NATIVE(jlong, open, jint value) {
  jint *block = calloc(kBlockSize, sizeof *block);
  block[0] = value;
  return (jlong)(intptr_t)block;
}

NATIVE(jint, read, jlong handle, jint index) { return ((jint *)(intptr_t)handle)[index]; }

NATIVE(jint, readLocked, jlong handle, jint index) {
  pthread_mutex_lock(&mutex);
  const jint value = ((jint *)(intptr_t)handle)[index];
  pthread_mutex_unlock(&mutex);
  return value;
}
