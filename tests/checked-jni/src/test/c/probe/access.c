// What a sandbox may reach in Java. A refusal names the member and the line that would allow it.
#include <stdlib.h>

#include "cases.h"

#define REFUSED(name, text, action) REFUSED_UNDER("", name, text, action)
#define REFUSED_UNDER(policy, name, text, action)                                                  \
  CASE_UNDER(policy, name) { FAULTS_SAYING(PERMISSION, text, action); }

/// A denied look-up gives NULL, with the error for an absent class or member.
#define HIDDEN(name, error, text, lookUp) HIDDEN_UNDER("", name, error, text, lookUp)
#define HIDDEN_UNDER(policy, name, error, text, lookUp)                                            \
  CASE_UNDER(policy, name) { DENIED(error, text, lookUp); }
#define DENIED(error, text, lookUp) (EXPECT((lookUp) == NULL), THROWS(error, text))
#define NO_CLASS "java.lang.NoClassDefFoundError"
#define NO_FIELD "java.lang.NoSuchFieldError"
#define NO_METHOD "java.lang.NoSuchMethodError"

#define CLASS(name) JNI(FindClass, name)
#define OUTSIDER "outside/Outsider"
#define CLASS_TYPE "Ljava/lang/Class;"

HIDDEN(runningACommand, NO_METHOD, "probe.java = java.lang.Runtime#exec",
       METHOD_OF("java/lang/Runtime", "exec", "(" STRING ")Ljava/lang/Process;"))
HIDDEN(exitingTheJvm, NO_METHOD, "java.lang.System#exit",
       STATIC_METHOD_OF("java/lang/System", "exit", "(I)V"))
HIDDEN(loadingALibrary, NO_METHOD, "load",
       STATIC_METHOD_OF("java/lang/System", "load", "(" STRING ")V"))
HIDDEN(readingAProperty, NO_METHOD, "getProperty",
       STATIC_METHOD_OF("java/lang/System", "getProperty", "(" STRING ")" STRING))
HIDDEN(readingAPropertyThroughABox, NO_METHOD, "getInteger",
       STATIC_METHOD_OF("java/lang/Integer", "getInteger", "(" STRING ")Ljava/lang/Integer;"))
HIDDEN(openingAFile, NO_METHOD, "FileOutputStream",
       METHOD_OF("java/io/FileOutputStream", "<init>", "(" STRING ")V"))
HIDDEN(openingAFileThroughAFormatter, NO_METHOD, "Formatter",
       METHOD_OF("java/util/Formatter", "<init>", "(" STRING ")V"))
HIDDEN(takingUnsafe, NO_CLASS, "sun.misc.Unsafe", CLASS("sun/misc/Unsafe"))
HIDDEN(theAddressOfABuffer, NO_FIELD, "address",
       JNI(GetFieldID, CLASS("java/nio/Buffer"), "address", "J"))
HIDDEN(theAddressOfABufferByReflection, NO_FIELD, "address",
       JNI(FromReflectedField, MAKE("field address")))
HIDDEN(theInsideOfAString, NO_FIELD, "hash",
       JNI(GetFieldID, CLASS("java/lang/String"), "hash", "I"))
HIDDEN(theInsideOfABox, NO_FIELD, "value",
       JNI(GetFieldID, CLASS("java/lang/Integer"), "value", "I"))
HIDDEN(theInsideOfAList, NO_FIELD, "size",
       JNI(GetFieldID, CLASS("java/util/ArrayList"), "size", "I"))
HIDDEN(aMethodByReflection, NO_METHOD, "getRuntime",
       JNI(FromReflectedMethod, MAKE("method getRuntime")))
HIDDEN(findingAClassByName, NO_METHOD, "forName",
       STATIC_METHOD_OF("java/lang/Class", "forName", "(" STRING ")" CLASS_TYPE))
HIDDEN(takingAClassLoader, NO_METHOD, "getClassLoader",
       METHOD_OF("java/lang/Class", "getClassLoader", "()Ljava/lang/ClassLoader;"))
HIDDEN(cloningAnything, NO_METHOD, "clone", METHOD("clone", "()" OBJECT))
HIDDEN(finalisingAnything, NO_METHOD, "finalize", METHOD("finalize", "()V"))
HIDDEN(theRuntimeItself, NO_CLASS, "cherijni.Sandboxes", CLASS("cherijni/Sandboxes"))
HIDDEN(anUnsandboxedNativeMethod, NO_METHOD, "unsandboxed", METHOD("unsandboxed", "()V"))
REFUSED(allocatingWithoutAGrant, "probe.java = jnitests.Subject", JNI(AllocObject, SUBJECT_CLASS))
REFUSED_UNDER("java = fresh.Name", definingWithoutItsOwnGrant, "probe.java = fresh.Name#<define>",
              JNI(DefineClass, "fresh/Name", MAKE("class loader"), (const jbyte *)"1234", 4))

#define INVOKE METHOD_OF("java/lang/reflect/Method", "invoke", "(" OBJECT "[" OBJECT ")" OBJECT)
HIDDEN(reflection, NO_METHOD, "invoke", INVOKE)
HIDDEN_UNDER("java = java.lang.reflect.*", reflectionDespiteAGrant, NO_METHOD, "invoke", INVOKE)
HIDDEN_UNDER("java = java.lang.*", aClassLoaderDespiteAGrant, NO_METHOD, "loadClass",
             METHOD_OF("java/lang/ClassLoader", "loadClass", "(" STRING ")" CLASS_TYPE))
HIDDEN_UNDER("java = cherijni.*", theRuntimeDespiteAGrant, NO_CLASS, "cherijni.Sandboxes",
             CLASS("cherijni/Sandboxes"))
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
HIDDEN(aClassOfAnotherJar, NO_CLASS, "probe.java = outside.Outsider", CLASS(OUTSIDER))
HIDDEN(aPrivateFieldOfAParameter, NO_FIELD, "probe.java = outside.Parameter#closed",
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
  DENIED(NO_METHOD, "second", METHOD_OF(OUTSIDER, "second", "()I"));
}

CASE_UNDER("java = outside.Outsider", aGrantOfOneClass) {
  EXPECT_RETURNS(callOutsider(env, subject, "second"), 4);
  EXPECT_RETURNS(callOutsider(env, subject, "third"), 5);
  DENIED(NO_CLASS, "Stricter", CLASS(OUTSIDER "$Stricter"));
}

CASE_UNDER("java = java.util.concurrent.*", aGrantOfOnePackage) {
  EXPECT(METHOD_OF("java/util/concurrent/Semaphore", "release", "()V") != NULL);
  DENIED(NO_METHOD, "park",
         STATIC_METHOD_OF("java/util/concurrent/locks/LockSupport", "park", "()V"));
}

CASE_UNDER("java = outside.Out", aGrantIsNotAPrefix) {
  DENIED(NO_CLASS, "outside.Outsider", CLASS(OUTSIDER));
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

HIDDEN(initialisingAClassOutOfReach, NO_CLASS, "Tripwire", CLASS("outside/Tripwire"))

HIDDEN(theMembersOfAThrowableOutOfReach, NO_METHOD, "probe.java = outside.Outsider$Alarm#<init>",
       METHOD_OF(OUTSIDER "$Alarm", "<init>", "(" STRING ")V"))

CASE(anObjectOutOfReachOpensNothing) {
  jclass type = JNI(GetObjectClass, MAKE("outsider"));
  DENIED(NO_METHOD, "probe.java = outside.Outsider#first", JNI(GetMethodID, type, "first", "()I"));
}

CASE_UNDER("java = jnitests.Subject#fixed", aGrantOfAFinalFieldAllowsAStore) {
  JNI(SetIntField, subject, FIELD("fixed", "I"), 42);
  EXPECT(JNI(GetIntField, subject, FIELD("fixed", "I")) == 42);
}

CASE_UNDER("java = jnitests.Subject", aGrantOfItsClassDoesNot) {
  FAULTS_SAYING(JNI_MISUSE, "probe.java = jnitests.Subject#fixed",
                JNI(SetIntField, subject, FIELD("fixed", "I"), 42));
}

CASE_UNDER("java = jnitests.Subject#CONSTANT", aStaticFinalFieldStaysConstant) {
  FAULTS_SAYING(JNI_MISUSE, "no policy can allow it",
                JNI(SetStaticIntField, SUBJECT_CLASS, STATIC_FIELD("CONSTANT", "I"), 42));
}

CASE_UNDER("java = java.nio.Buffer#limit", aGrantOfAFieldOfTheJdkAllowsOnlyReads) {
  jfieldID limit = JNI(GetFieldID, CLASS("java/nio/Buffer"), "limit", "I");
  jobject slice = MAKE("slice");
  EXPECT(JNI(GetIntField, slice, limit) == 4);
  FAULTS_SAYING(JNI_MISUSE, "internal to the JDK", JNI(SetIntField, slice, limit, 4096));
}

HIDDEN_UNDER("java = java.nio.Buffer#address", anAddressDespiteAGrant, NO_FIELD, "address",
             JNI(FromReflectedField, MAKE("field address")))

CASE(storingAFileDescriptorsNumber) {
  jclass type = CLASS("java/io/FileDescriptor");
  FAULTS_SAYING(JNI_MISUSE, "internal to the JDK",
                JNI(SetIntField, MAKE("file descriptor"), JNI(GetFieldID, type, "fd", "I"), 5));
}

CASE_UNDER(DEFAULTS, aFallbackRunsAfterADeniedLookUp) {
  jclass buffer = CLASS("java/nio/Buffer");
  EXPECT(JNI(GetFieldID, buffer, "position", "I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
  EXPECT_RETURNS(JNI(CallIntMethod, MAKE("slice"), JNI(GetMethodID, buffer, "limit", "()I")), 4);
}

CASE_UNDER(DEFAULTS, usingADeniedIdNamesTheGrant) {
  jmethodID denied = STATIC_METHOD_OF("java/lang/System", "nanoTime", "()J");
  JNI(ExceptionClear);
  FAULTS_SAYING(JNI_MISUSE, "probe.java = java.lang.System#nanoTime",
                JNI(CallStaticLongMethod, CLASS("java/lang/System"), denied));
}

CASE_UNDER(DEFAULTS, anyFaultAfterADeniedLookUpNamesTheGrant) {
  EXPECT(CLASS(OUTSIDER) == NULL);
  JNI(ExceptionClear);
  FAULTS_SAYING(BOUNDS, "probe.java = outside.Outsider",
                ((volatile char *)opaque(malloc(1)))[1] = 0);
}

// Not among the conformance cases, since -Xcheck:jni warns of it.
CASE(findClassTakesADescriptor) {
  EXPECT(JNI(IsSameObject, CLASS(STRING), CLASS("java/lang/String")));
  DENIED(NO_CLASS, "probe.java = outside.Outsider", CLASS("L" OUTSIDER ";"));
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
