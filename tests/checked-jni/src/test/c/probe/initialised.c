// The native methods of jnitests.Initialised, whose state comes from its class initialiser.
#include "cases.h"

#include <stdlib.h>
#include <string.h>

static jfieldID lengthField;
static jlong total;

NATIVE(void, Initialised_initIds) {
  lengthField = JNI(GetFieldID, JNI(FindClass, "jnitests/Initialised"), "length", "I");
}

NATIVE(void, Initialised_configure, jstring name, jbyteArray key, jobjectArray rows,
       jdouble scale) {
  jbyte bytes[2];
  jint cell = 0;
  JNI(GetByteArrayRegion, key, 0, 2, bytes);
  JNI(GetIntArrayRegion, JNI(GetObjectArrayElement, rows, 0), 0, 1, &cell);
  total += (jlong)((double)(JNI(GetStringLength, name) + bytes[0] + bytes[1] + cell) * scale);
  // A later run must not see this.
  JNI(SetByteArrayRegion, key, 0, 1, &(jbyte){99});
}

NATIVE(jlong, Initialised_create) { return (jlong)calloc(1, sizeof(jlong)); }
NATIVE(void, Initialised_add, jlong handle, jlong amount) { *(jlong *)handle += amount; }

static jfieldID staticField(JNIEnv *env, const char *name) {
  return JNI(GetStaticFieldID, JNI(FindClass, "jnitests/Initialised"), name, "J");
}

NATIVE(void, Initialised_storeFields) {
  jclass type = JNI(FindClass, "jnitests/Initialised");
  jlong *block = malloc(sizeof *block);
  *block = 10000;
  JNI(SetStaticLongField, type, staticField(env, "storedHandle"), (jlong)block);
  JNI(SetStaticLongField, type, staticField(env, "level"), 1);
}

static jlong sum(JNIEnv *env, jobject object, jlong handle) {
  const jlong stored =
      JNI(GetStaticLongField, JNI(GetObjectClass, object), staticField(env, "storedHandle"));
  return total + JNI(GetIntField, object, lengthField) + *(jlong *)handle + *(jlong *)stored;
}

NATIVE(jlong, Initialised_global, jobject object, jlong handle) { return sum(env, object, handle); }
NATIVE(jlong, Initialised_object, jobject object, jlong handle) { return sum(env, object, handle); }
NATIVE(jlong, Initialised_method, jobject object, jlong handle) { return sum(env, object, handle); }
NATIVE(void, Initialised_raise, jlong amount) { total += amount; }
NATIVE(jlong, Initialised_total) { return total; }
NATIVE(void, Initialised_00024Late_raise, jlong amount) { total += amount; }
NATIVE(jlong, Initialised_00024Late_total) { return total; }
NATIVE(void, Initialised_00024Lazy_raise, jlong amount) { total += amount; }
NATIVE(jlong, Initialised_00024Lazy_total) { return total; }
NATIVE(void, Initialised_00024Lazy_raiseAfter, jlong amount, jobject first) {
  JNI(CallVoidMethod, first, JNI(GetMethodID, JNI(FindClass, "java/lang/Runnable"), "run", "()V"));
  total += amount;
}

__attribute__((constructor)) static void findClassAtStart(void) {
  const char *name = getenv("FIND_AT_START");
  JavaVM *vm = NULL;
  JNIEnv *env = NULL;
  if (name != NULL && JNI_GetCreatedJavaVMs(&vm, 1, NULL) == JNI_OK &&
      (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) == JNI_OK) {
    JNI(FindClass, name);
  }
}

NATIVE(void, Initialised_00024Slow_findItself) {
  JNI(FindClass, "jnitests/Initialised$Slow");
  total += 3;
}

NATIVE(void, Initialised_00024Huge_take, UNUSED jbyteArray bytes) {}
