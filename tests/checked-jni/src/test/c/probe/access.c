// What a sandbox may reach in Java. A refusal names the member and the line that would allow it.
#include "cases.h"

#define REFUSED(name, text, action) REFUSED_UNDER("", name, text, action)
#define REFUSED_UNDER(policy, name, text, action)                                                  \
  CASE_UNDER(policy, name) { FAULTS_SAYING(PERMISSION, text, action); }

#define CLASS(name) JNI(FindClass, name)
#define OUTSIDER "outside/Outsider"
#define CLASS_TYPE "Ljava/lang/Class;"

REFUSED(runningACommand, "probe.java = java.lang.Runtime#exec",
        METHOD_OF("java/lang/Runtime", "exec", "(" STRING ")Ljava/lang/Process;"))
REFUSED(exitingTheJvm, "java.lang.System#exit",
        STATIC_METHOD_OF("java/lang/System", "exit", "(I)V"))
REFUSED(loadingALibrary, "load", STATIC_METHOD_OF("java/lang/System", "load", "(" STRING ")V"))
REFUSED(readingAProperty, "getProperty",
        STATIC_METHOD_OF("java/lang/System", "getProperty", "(" STRING ")" STRING))
REFUSED(readingAPropertyThroughABox, "getInteger",
        STATIC_METHOD_OF("java/lang/Integer", "getInteger", "(" STRING ")Ljava/lang/Integer;"))
REFUSED(openingAFile, "FileOutputStream",
        METHOD_OF("java/io/FileOutputStream", "<init>", "(" STRING ")V"))
REFUSED(openingAFileThroughAFormatter, "Formatter",
        METHOD_OF("java/util/Formatter", "<init>", "(" STRING ")V"))
REFUSED(takingUnsafe, "sun.misc.Unsafe",
        JNI(GetStaticFieldID, CLASS("sun/misc/Unsafe"), "theUnsafe", "Lsun/misc/Unsafe;"))
REFUSED(theAddressOfABuffer, "address", JNI(GetFieldID, CLASS("java/nio/Buffer"), "address", "J"))
REFUSED(theAddressOfABufferByReflection, "address", JNI(FromReflectedField, MAKE("field address")))
REFUSED(theInsideOfAString, "hash", JNI(GetFieldID, CLASS("java/lang/String"), "hash", "I"))
REFUSED(theInsideOfABox, "value", JNI(GetFieldID, CLASS("java/lang/Integer"), "value", "I"))
REFUSED(theInsideOfAList, "size", JNI(GetFieldID, CLASS("java/util/ArrayList"), "size", "I"))
REFUSED(aFileDescriptorsNumber, "fd", JNI(GetFieldID, CLASS("java/io/FileDescriptor"), "fd", "I"))
REFUSED(aMethodByReflection, "getRuntime", JNI(FromReflectedMethod, MAKE("method getRuntime")))
REFUSED(findingAClassByName, "forName",
        STATIC_METHOD_OF("java/lang/Class", "forName", "(" STRING ")" CLASS_TYPE))
REFUSED(takingAClassLoader, "getClassLoader",
        METHOD_OF("java/lang/Class", "getClassLoader", "()Ljava/lang/ClassLoader;"))
REFUSED(cloningAnything, "clone", METHOD("clone", "()" OBJECT))
REFUSED(finalisingAnything, "finalize", METHOD("finalize", "()V"))
REFUSED(theRuntimeItself, "cherijni.Sandboxes",
        STATIC_METHOD_OF("cherijni/Sandboxes", "resetGlobalSandbox", "(" STRING ")V"))
REFUSED(anUnsandboxedNativeMethod, "unsandboxed", METHOD("unsandboxed", "()V"))
REFUSED(allocatingWithoutAGrant, "probe.java = jnitests.Subject", JNI(AllocObject, SUBJECT_CLASS))
REFUSED_UNDER("java = fresh.Name", definingWithoutItsOwnGrant, "probe.java = fresh.Name#<define>",
              JNI(DefineClass, "fresh/Name", MAKE("class loader"), (const jbyte *)"1234", 4))

#define INVOKE METHOD_OF("java/lang/reflect/Method", "invoke", "(" OBJECT "[" OBJECT ")" OBJECT)
REFUSED(reflection, "invoke", INVOKE)
REFUSED_UNDER("java = java.lang.reflect.*", reflectionDespiteAGrant, "invoke", INVOKE)
REFUSED_UNDER("java = java.lang.*", aClassLoaderDespiteAGrant, "loadClass",
              METHOD_OF("java/lang/ClassLoader", "loadClass", "(" STRING ")" CLASS_TYPE))
REFUSED_UNDER("java = cherijni.*", theRuntimeDespiteAGrant, "cherijni.Sandboxes",
              STATIC_METHOD_OF("cherijni/Sandboxes", "bind", "(" CLASS_TYPE ")V"))
REFUSED_UNDER("java = java.lang.*", allocatingAString, "String",
              JNI(AllocObject, CLASS("java/lang/String")))

REFUSED(skippingAnOverrideOfTheJdk, "clear",
        JNI(CallNonvirtualVoidMethod, MAKE("guarded list"), CLASS("java/util/ArrayList"),
            METHOD_OF("java/util/ArrayList", "clear", "()V")))
REFUSED_UNDER("java = outside.*", skippingAnOverrideOfAnotherJar, "first",
              JNI(CallNonvirtualIntMethod, MAKE("stricter outsider"), CLASS(OUTSIDER),
                  METHOD_OF(OUTSIDER, "first", "()I")))

CASE(anUnmodifiableListStaysSo) {
  JNI(CallVoidMethod, MAKE("unmodifiable list"), METHOD_OF("java/util/List", "clear", "()V"));
  EXPECT_EXCEPTION("java/lang/UnsupportedOperationException");
}

// outside.Parameter is in the signature of a native method, and outside.Outsider is not.
REFUSED(aClassOfAnotherJar, "probe.java = outside.Outsider", METHOD_OF(OUTSIDER, "first", "()I"))
REFUSED(aPrivateFieldOfAParameter, "probe.java = outside.Parameter#closed",
        JNI(GetFieldID, CLASS("outside/Parameter"), "closed", "I"))

CASE(thePublicMembersOfAParameter) {
  jclass type = CLASS("outside/Parameter");
  jobject made = JNI(NewObject, type, JNI(GetMethodID, type, "<init>", "()V"));
  EXPECT(JNI(GetIntField, made, JNI(GetFieldID, type, "open", "I")) == 1);
}

static jint callOutsider(JNIEnv *env, jobject subject, const char *name) {
  return JNI(CallIntMethod, MAKE("outsider"), METHOD_OF(OUTSIDER, name, "()I"));
}

CASE_UNDER("java = outside.Outsider#first", aGrantOfOneMember) {
  EXPECT_RETURNS(callOutsider(env, subject, "first"), 3);
  FAULTS_SAYING(PERMISSION, "second", callOutsider(env, subject, "second"));
}

CASE_UNDER("java = outside.Outsider", aGrantOfOneClass) {
  EXPECT_RETURNS(callOutsider(env, subject, "second"), 4);
  EXPECT_RETURNS(callOutsider(env, subject, "third"), 5);
  FAULTS_SAYING(PERMISSION, "Stricter", METHOD_OF(OUTSIDER "$Stricter", "<init>", "()V"));
}

CASE_UNDER("java = java.util.concurrent.*", aGrantOfOnePackage) {
  EXPECT(METHOD_OF("java/util/concurrent/Semaphore", "release", "()V") != NULL);
  FAULTS_SAYING(PERMISSION, "park",
                STATIC_METHOD_OF("java/util/concurrent/locks/LockSupport", "park", "()V"));
}

CASE_UNDER("java = outside.Out", aGrantIsNotAPrefix) {
  FAULTS(PERMISSION, callOutsider(env, subject, "first"));
}

CASE_UNDER("java = jnitests.Subject$Blank", anAllocatedObjectIsConstructedOnce) {
  jclass type = CLASS("jnitests/Subject$Blank");
  jmethodID constructor = JNI(GetMethodID, type, "<init>", "()V");
  jobject blank = JNI(AllocObject, type);
  jobject alias = JNI(NewLocalRef, blank);
  JNI(CallNonvirtualVoidMethod, blank, type, constructor);
  EXPECT(JNI(GetIntField, blank, JNI(GetFieldID, type, "value", "I")) == 37);
  FAULTS(JNI_MISUSE, JNI(CallNonvirtualVoidMethod, alias, type, constructor));
}

REFUSED(initialisingAClassOutOfReach, "Tripwire", CLASS("outside/Tripwire"))

REFUSED(theMembersOfAThrowableOutOfReach, "probe.java = outside.Outsider$Alarm#<init>",
        METHOD_OF(OUTSIDER "$Alarm", "<init>", "(" STRING ")V"))

CASE(anObjectOutOfReachOpensNothing) {
  jclass type = JNI(GetObjectClass, MAKE("outsider"));
  FAULTS_SAYING(PERMISSION, "probe.java = outside.Outsider#first",
                JNI(GetMethodID, type, "first", "()I"));
}

CASE_UNDER("java = java.lang.Runnable#run", anAcceptedReceiverVouchesForNoOther) {
  jmethodID run = METHOD_OF("java/lang/Runnable", "run", "()V");
  jobject idle = MAKE("idle task");
  JNI(CallVoidMethod, idle, run);
  JNI(CallVoidMethod, idle, run);
  // The next reference may take the same slot.
  JNI(DeleteLocalRef, idle);
  jobject task = MAKE("native task");
  FAULTS_SAYING(PERMISSION, "run", JNI(CallVoidMethod, task, run));
}

CASE_UNDER("java = java.lang.Runnable#run", anOverrideIsNoWayToAnUnsandboxedNativeMethod) {
  jobject task = MAKE("native task");
  FAULTS_SAYING(PERMISSION, "run",
                JNI(CallVoidMethod, task, METHOD_OF("java/lang/Runnable", "run", "()V")));
}

/// Has `run` accepted for one receiver, and another method for `task`, and then calls `task.run`.
static void runAfterOtherCalls(JNIEnv *env, jobject task) {
  jclass type = CLASS("jnitests/Derived");
  jobject harmless = JNI(NewObject, type, JNI(GetMethodID, type, "<init>", "()V"));
  jmethodID run = METHOD_OF("java/lang/Runnable", "run", "()V");
  jobject kept = JNI(NewGlobalRef, harmless);
  for (int i = 0; i < 2; i++) {
    JNI(CallVoidMethod, harmless, run);
    JNI(CallVoidMethod, kept, run);
    JNI(CallIntMethod, task, METHOD_OF("java/lang/Object", "hashCode", "()I"));
  }
  EXPECT(JNI(GetIntField, harmless, FIELD("aInt", "I")) == 100);
  FAULTS_SAYING(PERMISSION, "run", JNI(CallVoidMethod, task, run));
}

CASE_UNDER("java = java.lang.Runnable#run", acceptedCallsDoNotVouchForALocalReceiver) {
  runAfterOtherCalls(env, MAKE("native task"));
}

CASE_UNDER("java = java.lang.Runnable#run", acceptedCallsDoNotVouchForAGlobalReceiver) {
  runAfterOtherCalls(env, JNI(NewGlobalRef, MAKE("native task")));
}
