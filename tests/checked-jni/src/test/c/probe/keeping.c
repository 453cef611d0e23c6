// The native methods of jnitests.Keeping: what C keeps, or forgets, from one call to the next.
#include "cases.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static void *volatile kept;

NATIVE(void, Keeping_keepLocal, jobject object) { kept = object; }
NATIVE(void, Keeping_keepGlobal, jobject object) { kept = JNI(NewGlobalRef, object); }
NATIVE(void, Keeping_keepElements, jintArray array) {
  kept = JNI(GetIntArrayElements, array, NULL);
}
NATIVE(void, Keeping_releaseElements, jintArray array) {
  JNI(ReleaseIntArrayElements, array, kept, 0);
}
NATIVE(void, Keeping_keepCritical, jintArray array) {
  kept = JNI(GetPrimitiveArrayCritical, array, NULL);
}
NATIVE(void, Keeping_keepAddress, jobject buffer) { kept = JNI(GetDirectBufferAddress, buffer); }
NATIVE(void, Keeping_forget) { kept = NULL; }
NATIVE(jobject, Keeping_keptObject) { return kept; }
NATIVE(jint, Keeping_increment) { return ++*(jint *)kept; }

NATIVE(jboolean, Keeping_keptIs, jobject object) { return JNI(IsSameObject, kept, object); }

NATIVE(void, Keeping_keepDeepInTheHeap, jobject object) {
  jobject *block = calloc(100000, sizeof(jobject));
  block[99999] = JNI(NewGlobalRef, object);
  kept = block;
}

NATIVE(jobject, Keeping_keptDeepInTheHeap) { return ((jobject *)kept)[99999]; }

NATIVE(void, Keeping_leakInAFreedBlock, jobject object) {
  jobject volatile *block = opaque(malloc(sizeof(jobject)));
  *block = JNI(NewGlobalRef, object);
  free((void *)block);
}

NATIVE(jobject, Keeping_holdInRegisters, jobject box, jobject task) {
  jobject local = JNI(GetObjectArrayElement, box, 0);
  jobject global = JNI(NewGlobalRef, local);
  JNI(DeleteLocalRef, local);
  JNI(SetObjectArrayElement, box, 0, NULL);
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
  return global;
}

NATIVE(jint, Keeping_firstByte, jobject buffer) {
  return *(jbyte *)JNI(GetDirectBufferAddress, buffer);
}

NATIVE(jobject, Keeping_callKept, jstring owner, jstring name, jstring signature,
       jobject argument) {
  jmethodID method =
      METHOD_OF(JNI(GetStringUTFChars, owner, NULL), JNI(GetStringUTFChars, name, NULL),
                JNI(GetStringUTFChars, signature, NULL));
  return argument != NULL ? JNI(CallObjectMethod, kept, method, argument)
                          : JNI(CallObjectMethod, kept, method);
}

NATIVE(jint, Keeping_incrementForEver, jobject buffer) {
  for (volatile jlong *count = JNI(GetDirectBufferAddress, buffer);; sched_yield())
    ++*count;
}

NATIVE(void, Keeping_keepAddressAndCallBack, jobject buffer, jobject task) {
  kept = JNI(GetDirectBufferAddress, buffer);
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
  ++*(jint *)kept;
}

NATIVE(jobject, Keeping_wrap, jbyte value) {
  return JNI(NewDirectByteBuffer, memset(malloc(4096), value, 4096), 4096);
}

NATIVE(jobject, Keeping_wrapInMethodScope, jbyte value) {
  return Java_jnitests_Keeping_wrap(env, self, value);
}

// Handles.

static jint twice(jint value) { return 2 * value; }

NATIVE(jlong, Keeping_open, jint value) {
  jint *block = malloc(2 * sizeof(jint));
  block[0] = value;
  block[1] = value + 1;
  return (jlong)block;
}

NATIVE(jint, Keeping_read, jlong handle, jint index) { return ((jint *)handle)[index]; }

// Some libraries declare the parameter as the pointer that it holds.
NATIVE(jint, Keeping_readAsPointer, const jint *block) { return *block; }

// As sqlite-jdbc converts.
NATIVE(jint, Keeping_readByCopying, jlong handle) {
  jint *block = NULL;
  memcpy((void *)&block, &handle, sizeof handle);
  return *block;
}

NATIVE(void, Keeping_close, jlong handle) { free((void *)handle); }
NATIVE(jlong, Keeping_functionHandle) { return (jlong)twice; }
NATIVE(jint, Keeping_call, jlong function, jint value) { return ((jint (*)(jint))function)(value); }
NATIVE(jlong, Keeping_referenceHandle, jobject object) { return (jlong)JNI(NewGlobalRef, object); }
NATIVE(jobject, Keeping_resolve, jlong handle) { return (jobject)handle; }
NATIVE(void, Keeping_delete, jlong handle) { JNI(DeleteGlobalRef, (jobject)handle); }

NATIVE(void, Keeping_referenceIntoField, jobject object, jobject subject) {
  JNI(SetLongField, subject, FIELD("aLong", "J"), (jlong)JNI(NewGlobalRef, object));
}

NATIVE(void, Keeping_referenceIntoArgument, jobject object, jobject subject) {
  JNI(CallVoidMethod, subject, METHOD("setLong", "(J)V"), (jlong)JNI(NewGlobalRef, object));
}

NATIVE(void, Keeping_referenceIntoRegion, jobject object, jlongArray array) {
  JNI(SetLongArrayRegion, array, 0, 1, &(jlong){(jlong)JNI(NewGlobalRef, object)});
}

NATIVE(jlong, Keeping_addressOf, jobject buffer) {
  return (jlong)JNI(GetDirectBufferAddress, buffer);
}

NATIVE(jint, Keeping_readInMethodScope, jlong handle) { return *(jint *)handle; }
