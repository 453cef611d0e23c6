// The native methods of cherijni.bench.Natives.
#include "job.h"

#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

#pragma clang diagnostic ignored "-Wunused-parameter"

#define NATIVE(Result, name, ...)                                                                  \
  JNIEXPORT Result JNICALL Java_cherijni_bench_Natives_##name(                                     \
      JNIEnv *env, jobject self __VA_OPT__(, ) __VA_ARGS__)

static jfieldID valueField;
static jmethodID valueMethod;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
  JNIEnv *env;
  (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
  jclass type = (*env)->FindClass(env, "cherijni/bench/Natives");
  valueField = (*env)->GetFieldID(env, type, "value", "I");
  valueMethod = (*env)->GetMethodID(env, type, "value", "()I");
  return JNI_VERSION_1_6;
}

NATIVE(void, empty) {}
NATIVE(void, emptyInOwnSandbox) {}
NATIVE(void, emptyInFreshSandbox) {}

NATIVE(jlong, arguments, jint a, jlong b, jdouble c, jobject d, jobject e, jint f, jint g) {
  return a + b + (jlong)c + (d != NULL) + (e != NULL) + f + g;
}

NATIVE(jint, allocateInFreshSandbox) {
  volatile jint *block = malloc(64);
  *block = 7;
  jint value = *block;
  free((void *)block);
  return value;
}

NATIVE(jint, twoArrays, jintArray left, jintArray right) {
  jint *a = (*env)->GetPrimitiveArrayCritical(env, left, NULL);
  jint *b = (*env)->GetPrimitiveArrayCritical(env, right, NULL);
  jint sum = a[0] + b[0];
  (*env)->ReleasePrimitiveArrayCritical(env, right, b, JNI_ABORT);
  (*env)->ReleasePrimitiveArrayCritical(env, left, a, JNI_ABORT);
  return sum;
}

NATIVE(jint, elements, jintArray array) {
  jint *values = (*env)->GetIntArrayElements(env, array, NULL);
  jint first = ++values[0];
  (*env)->ReleaseIntArrayElements(env, array, values, 0);
  return first;
}

NATIVE(jint, readField) { return (*env)->GetIntField(env, self, valueField); }
NATIVE(jint, callJava) { return (*env)->CallIntMethod(env, self, valueMethod); }
NATIVE(jint, getpid) { return getpid(); }

NATIVE(jint, sumSlice, jbyteArray array, jint offset, jint length) {
  const jbyte *bytes = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  jint sum = 0;
  for (jint i = 0; i < length; i++)
    sum += bytes[offset + i];
  (*env)->ReleasePrimitiveArrayCritical(env, array, (void *)bytes, JNI_ABORT);
  return sum;
}

/// Every word of the heap is a pointer. The reference gives the revoker a reason to sweep it.
enum { kWords = 31 };
static void **volatile last;

NATIVE(jboolean, fillHeap, jlong bytes) {
  static volatile jobject kept;
  kept = (*env)->NewGlobalRef(env, self);
  for (jlong i = 0; i < bytes / (jlong)(kWords * sizeof(void *)); i++) {
    void **block = malloc(kWords * sizeof(void *));
    if (!block)
      return JNI_FALSE;
    for (int word = 0; word < kWords; word++)
      block[word] = last;
    last = block;
  }
  return kept != NULL;
}

NATIVE(void, rewriteHeap, jlong bytes) {
  void **block = last;
  for (jlong i = 0; block && i < bytes / (jlong)(kWords * sizeof(void *)); i++) {
    block[1] = block;
    block = block[0];
  }
}

NATIVE(void, churn, jint pairs) {
  for (jint i = 0; i < pairs; i++) {
    void *volatile block = malloc(32);
    free(block);
  }
}

NATIVE(void, multiply, jintArray left, jintArray right, jintArray product, jint side) {
  size_t size = sizeof(jint) * side * side;
  void *a = (*env)->GetPrimitiveArrayCritical(env, left, NULL);
  void *b = (*env)->GetPrimitiveArrayCritical(env, right, NULL);
  void *c = (*env)->GetPrimitiveArrayCritical(env, product, NULL);
  dispatch(&(Job){kMultiply, side, {{a, size}, {b, size}}, {c, size}});
  (*env)->ReleasePrimitiveArrayCritical(env, product, c, 0);
  (*env)->ReleasePrimitiveArrayCritical(env, right, b, JNI_ABORT);
  (*env)->ReleasePrimitiveArrayCritical(env, left, a, JNI_ABORT);
}

static Span spanOf(JNIEnv *env, jobject buffer) {
  return (Span){(*env)->GetDirectBufferAddress(env, buffer),
                (*env)->GetDirectBufferCapacity(env, buffer)};
}

static jint convert(JNIEnv *env, Operation operation, jobject input, jobject output) {
  return (jint)dispatch(&(Job){operation, 0, {spanOf(env, input)}, spanOf(env, output)});
}

NATIVE(jint, deflate, jobject input, jobject output) {
  return convert(env, kDeflate, input, output);
}

NATIVE(jint, inflate, jobject input, jobject output) {
  return convert(env, kInflate, input, output);
}

NATIVE(jint, inflateInFreshSandbox, jobject input, jobject output) {
  return convert(env, kInflate, input, output);
}
