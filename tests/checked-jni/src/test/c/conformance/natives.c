// The native methods of jnitests.conformance: signatures, names, loading, and the table walk.
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>

EXPORT_CASES(conformance_Conformance)

enum { kReservedSlots = 4, kReservedVmSlots = 3 };

NATIVE(jint, conformance_Conformance_tableSize) { return sizeof(**env) / sizeof(void *); }

NATIVE(jboolean, conformance_Conformance_isFilled, jint slot) {
  return slot < kReservedSlots || ((void *const *)*env)[slot] != NULL;
}

NATIVE(jboolean, conformance_Conformance_wasUsed, jint slot) {
  const size_t offset = (size_t)slot * sizeof(void *);
  return slot < kReservedSlots || (functionWasUsed("C", offset) && functionWasUsed("C++", offset));
}

NATIVE(jint, conformance_Conformance_vmFunctions) {
  JavaVM *vm = NULL;
  (*env)->GetJavaVM(env, &vm);
  jint filled = 0;
  for (size_t slot = kReservedVmSlots; slot < sizeof(**vm) / sizeof(void *); ++slot) {
    filled += ((void *const *)*vm)[slot] != NULL;
  }
  return filled;
}

NATIVE(jint, conformance_Conformance_version) { return JNI(GetVersion); }

NATIVE(jboolean, conformance_Conformance_isSandboxed) {
#ifdef __CHERI_JNI__
  return JNI_TRUE;
#else
  return JNI_FALSE;
#endif
}

NATIVE(jint, conformance_Rebound_which) { return 1; }

NATIVE(jboolean, conformance_Signatures_echo__Z, jboolean value) { return value; }
NATIVE(jbyte, conformance_Signatures_echo__B, jbyte value) { return value; }
NATIVE(jchar, conformance_Signatures_echo__C, jchar value) { return value; }
NATIVE(jshort, conformance_Signatures_echo__S, jshort value) { return value; }
NATIVE(jint, conformance_Signatures_echo__I, jint value) { return value; }
NATIVE(jlong, conformance_Signatures_echo__J, jlong value) { return value; }
NATIVE(jfloat, conformance_Signatures_echo__F, jfloat value) { return value; }
NATIVE(jdouble, conformance_Signatures_echo__D, jdouble value) { return value; }
NATIVE(jstring, conformance_Signatures_echo__Ljava_lang_String_2, jstring value) { return value; }
NATIVE(jobject, conformance_Signatures_echo___3_3I, jobject value) { return value; }
NATIVE(jint, conformance_Signatures_under_1score) { return 1; }
NATIVE(jint, conformance_Signatures_caf_000e9) { return 2; }
NATIVE(jint, conformance_Signatures_00024Inner_nested) { return 3; }
NATIVE(jobject, conformance_Signatures_receiver) { return self; }
NATIVE(jobject, conformance_Signatures_staticReceiver) { return self; }

NATIVE(jboolean, conformance_Signatures_holdsLock) {
  jmethodID locked = JNI(GetMethodID, JNI(GetObjectClass, self), "locked", "()Z");
  return JNI(CallBooleanMethod, self, locked) && !JNI(ExceptionCheck);
}

NATIVE(jstring, conformance_Signatures_mixed, jboolean z, jbyte b, jchar c, jshort s, jint i,
       jlong j, jfloat f1, jdouble d1, jstring text, jfloat f2, jdouble d2, jfloat f3, jdouble d3,
       jfloat f4, jdouble d4, jfloat f5, jbyte stackByte, jdouble d5, jintArray array,
       jchar stackChar) {
  char line[200];
  (void)snprintf(line, sizeof line, "%d %d %d %d %d %ld %g %g %d %g %g %g %g %g %g %g %d %g %d %d",
                 z, b, c, s, i, (long)j, f1, d1, JNI(GetStringLength, text), f2, d2, f3, d3, f4, d4,
                 f5, stackByte, d5, JNI(GetArrayLength, array), stackChar);
  return JNI(NewStringUTF, line);
}

// As many parameters as a static method can have: 255.
#define PARAMETERS5(p) jint p##0, jint p##1, jint p##2, jint p##3, jint p##4
#define PARAMETERS25(p)                                                                            \
  PARAMETERS5(p##0), PARAMETERS5(p##1), PARAMETERS5(p##2), PARAMETERS5(p##3), PARAMETERS5(p##4)
#define PARAMETERS125(p)                                                                           \
  PARAMETERS25(p##0), PARAMETERS25(p##1), PARAMETERS25(p##2), PARAMETERS25(p##3), PARAMETERS25(p##4)
#define VALUES5(p) p##0, p##1, p##2, p##3, p##4
#define VALUES25(p) VALUES5(p##0), VALUES5(p##1), VALUES5(p##2), VALUES5(p##3), VALUES5(p##4)
#define VALUES125(p) VALUES25(p##0), VALUES25(p##1), VALUES25(p##2), VALUES25(p##3), VALUES25(p##4)

NATIVE(jintArray, conformance_Widest_all, PARAMETERS125(a), PARAMETERS125(b), PARAMETERS5(c)) {
  const jint values[] = {VALUES125(a), VALUES125(b), VALUES5(c)};
  const jsize count = sizeof values / sizeof *values;
  jintArray array = JNI(NewIntArray, count);
  JNI(SetIntArrayRegion, array, 0, count, values);
  return array;
}

/// Recurses through Java, and uses this frame's references and locals after each return.
NATIVE(jint, conformance_Signatures_descend, jint depth, jintArray trail) {
  jint *elements = JNI(GetIntArrayElements, trail, NULL);
  jint *local = opaque(&depth);
  jint below = 0;
  if (depth > 0) {
    jmethodID again = JNI(GetStaticMethodID, self, "descendFromJava", "(I[I)I");
    below = JNI(CallStaticIntMethod, self, again, depth - 1, trail);
  }
  below += *local * elements[0];
  JNI(ReleaseIntArrayElements, trail, elements, JNI_ABORT);
  return below;
}

static jintArray keptArray;
static jint *keptElements;

NATIVE(void, conformance_Signatures_keep, jintArray array) {
  keptArray = JNI(NewGlobalRef, array);
  keptElements = JNI(GetIntArrayElements, array, NULL);
}

NATIVE(void, conformance_Signatures_incrementAndRelease) {
  ++keptElements[0];
  JNI(ReleaseIntArrayElements, keptArray, keptElements, 0);
  JNI(DeleteGlobalRef, keptArray);
}

NATIVE(jlong, conformance_Signatures_open, jint value) {
  jint *block = malloc(sizeof *block);
  *block = value;
  return (jlong)(intptr_t)block;
}

NATIVE(jint, conformance_Signatures_close, jlong handle) {
  jint *block = (jint *)(intptr_t)handle;
  const jint value = *block;
  free(block);
  return value;
}

static jint loads;
static jclass loadedClass;

static jint JNICALL countLoads(UNUSED JNIEnv *env, UNUSED jclass type) { return loads; }

static jclass JNICALL classFoundOnLoad(UNUSED JNIEnv *env, UNUSED jclass type) {
  return loadedClass;
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, UNUSED void *reserved) {
  static const JNINativeMethod methods[] = {
      {"loads", "()I", (void *)countLoads},
      {"classFoundOnLoad", "()Ljava/lang/Class;", (void *)classFoundOnLoad},
  };
  JNIEnv *env = NULL;
  if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK) {
    return JNI_ERR;
  }
  ++loads;
  loadedClass = JNI(NewGlobalRef, JNI(FindClass, "jnitests/conformance/Registered"));
  return JNI(RegisterNatives, loadedClass, methods, 2) == JNI_OK ? JNI_VERSION_1_6 : JNI_ERR;
}
