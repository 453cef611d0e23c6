// Pending exceptions, monitors, the JavaVM and RegisterNatives.
#include "cases.h"

#include <stdlib.h>
#include <string.h>

static void throwNew(JNIEnv *env, const char *message) {
  JNI(ThrowNew, JNI(FindClass, "java/lang/IllegalStateException"), message);
}

// The commonest exception bug in the JDK's own native code: check, throw, and forget to return.
CASE(overflowingAfterThrowing) {
  jbyteArray array = JNI(NewByteArray, 64);
  jbyte *from = JNI(GetByteArrayElements, array, NULL);
  char to[16];
  const size_t size = JNI(GetArrayLength, array);
  if (size > sizeof to) {
    throwNew(env, "too long");
  }
  FAULTS(BOUNDS, opaque(memcpy(opaque(to), from, size)));
}

CASE(usingTheResultOfAFailedLookup) {
  jclass type = SUBJECT_CLASS;
  jfieldID missing = JNI(GetFieldID, type, "absent", "I");
  FAULTS(JNI_MISUSE, JNI(SetIntField, subject, missing, 1));
}

CASE(usingTheResultOfAFailedMalloc) {
  FAULTS(TAG, *(volatile char *)opaque(malloc(opaqueNumber(1L << 50))) = 1);
}

CASE(carryingOnWithAnExceptionPendingIsSafe) {
  jclass type = SUBJECT_CLASS;
  jintArray array = GET("ints", "[I");
  throwNew(env, "pending");
  THROWS("java.lang.IllegalStateException", "pending");
  JNI(NewStringUTF, "text");
  JNI(GetObjectClass, subject);
  JNI(GetFieldID, type, "aShort", "S");
  JNI(GetArrayLength, array);
  JNI(NewGlobalRef, subject);
  EXPECT(JNI(ExceptionCheck));
}

CASE(checksStillHoldWithAnExceptionPending) {
  jfieldID field = FIELD("text", STRING);
  throwNew(env, "pending");
  FAULTS(JNI_MISUSE, JNI(SetObjectField, subject, field, subject));
}

CASE(accessControlStillHoldsWithAnExceptionPending) {
  jclass runtime = JNI(FindClass, "java/lang/Runtime");
  throwNew(env, "pending");
  EXPECT(JNI(GetStaticMethodID, runtime, "getRuntime", "()Ljava/lang/Runtime;") == NULL);
  THROWS("java.lang.NoSuchMethodError", "java.lang.Runtime#getRuntime");
}

CASE(theNewestExceptionWins) {
  jclass error = JNI(FindClass, "java/lang/ArithmeticException");
  throwNew(env, "first");
  THROWS("java.lang.ArithmeticException", "second");
  JNI(ThrowNew, error, "second");
}

CASE(aFaultExitsItsMonitors) {
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK);
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK);
  JNI(DeleteLocalRef, subject);
  FAULTS(ABORT, abort());
}

CASE(exitingAMonitorThatWasNotEntered) { FAULTS(JNI_MISUSE, JNI(MonitorExit, subject)); }

CASE(exitingAMonitorTwice) {
  JNI(MonitorEnter, subject);
  JNI(MonitorExit, subject);
  FAULTS(JNI_MISUSE, JNI(MonitorExit, subject));
}

static JavaVM *vmOf(JNIEnv *env) {
  JavaVM *vm = NULL;
  JNI(GetJavaVM, &vm);
  return vm;
}

CASE(destroyingTheJvm) {
  JavaVM *vm = vmOf(env);
  FAULTS(JNI_MISUSE, (*vm)->DestroyJavaVM(vm));
}

CASE(detachingAJavaThread) {
  JavaVM *vm = vmOf(env);
  FAULTS(JNI_MISUSE, (*vm)->DetachCurrentThread(vm));
}

CASE(theToolInterfaceIsOutOfReach) {
  enum { kJvmtiVersion = 0x30010000 };
  JavaVM *vm = vmOf(env);
  void *tools = NULL;
  EXPECT((*vm)->GetEnv(vm, &tools, kJvmtiVersion) == JNI_EVERSION && tools == NULL);
}

CASE(aFunctionThatTheHostLacksSaysSo) {
  if (JNI(GetVersion) < JNI_VERSION_9) {
    FAULTS_SAYING(JNI_MISUSE, "GetModule", JNI(GetModule, SUBJECT_CLASS));
  }
  EXPECT(JNI(GetModule, SUBJECT_CLASS) != NULL);
}

CASE(hugeFramesAreRefused) {
  EXPECT(JNI(PushLocalFrame, 0x7fffffff) < 0);
  JNI(ExceptionClear);
  EXPECT(JNI(EnsureLocalCapacity, 0x7fffffff) < 0);
  JNI(ExceptionClear);
}

static jint JNICALL zero(UNUSED JNIEnv *env, UNUSED jobject self) { return 0; }

static jint registerOne(JNIEnv *env, const char *owner, char *name, char *signature, void *code) {
  const JNINativeMethod method = {name, signature, code};
  return JNI(RegisterNatives, JNI(FindClass, owner), &method, 1);
}

CASE(registeringAMethodOfTheJdk) {
  FAULTS(PERMISSION, registerOne(env, "java/lang/Object", "hashCode", "()I", zero));
}

CASE_UNDER(DEFAULTS, unregisteringLeavesTheMethodsOfOthers) {
  jclass scoped = JNI(FindClass, "jnitests/Scoped");
  jobject object = JNI(NewObject, scoped, JNI(GetMethodID, scoped, "<init>", "()V"));
  EXPECT(JNI(UnregisterNatives, scoped) == JNI_OK);
  EXPECT_RETURNS(JNI(CallIntMethod, object, JNI(GetMethodID, scoped, "otherObject", "()I")), 1);
}

CASE(registeringAMethodOfAnotherSandboxClass) {
  FAULTS(PERMISSION, registerOne(env, "jnitests/Scoped", "otherGlobal", "()I", zero));
}

CASE(registeringDataAsCode) {
  FAULTS(JNI_MISUSE | SEAL | PERMISSION,
         registerOne(env, "jnitests/Probe", "count", "()I", opaque(malloc(8))));
}

CASE_UNDER(DEFAULTS, registeringMoreMethodsThanThereAre) {
  JNINativeMethod *method = opaque(malloc(sizeof *method));
  *method = (JNINativeMethod){"count", "()I", zero};
  FAULTS(BOUNDS, JNI(RegisterNatives, JNI(FindClass, "jnitests/Probe"), method, 2));
}

/// Calls into the JVM at every depth, until a stack runs out.
static void descend(JNIEnv *env, jobject subject, jmethodID method) {
  static void (*volatile again)(JNIEnv *, jobject, jmethodID) = descend;
  JNI(DeleteLocalRef, JNI(NewStringUTF, "text"));
  JNI(CallIntMethod, subject, method);
  JNI(ExceptionClear);
  again(env, subject, method);
  consume(0);
}

CASE(callingJavaAtTheEndOfTheStack) {
  jmethodID method = METHOD("getInt", "()I");
  FAULTS(STACK_OVERFLOW, descend(env, subject, method));
}
