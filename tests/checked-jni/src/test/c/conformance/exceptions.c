#include "cases.h"

static bool hasMessage(JNIEnv *env, jthrowable thrown, const char *text) {
  jobject message =
      JNI(CallObjectMethod, thrown, METHOD_OF("java/lang/Throwable", "getMessage", "()" STRING));
  return !JNI(ExceptionCheck) && (text == NULL ? message == NULL : hasText(env, message, text));
}

CASE(throwNewReachesTheCaller) {
  THROWS("java.io.IOException", "disk on fire");
  EXPECT(JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "disk on fire") == JNI_OK);
}

CASE(anApplicationExceptionReachesTheCaller) {
  THROWS("jnitests.Subject$Failure", "ours");
  EXPECT(JNI(ThrowNew, JNI(FindClass, "jnitests/Subject$Failure"), "ours") == JNI_OK);
}

CASE(throwNewUsesAPrivateConstructor) {
  THROWS("java.lang.AssertionError", "boom");
  EXPECT(JNI(ThrowNew, JNI(FindClass, "java/lang/AssertionError"), "boom") == JNI_OK);
}

CASE(throwNewTakesAThrowableOfAnyJar) {
  THROWS("outside.Outsider$Alarm", "theirs");
  EXPECT(JNI(ThrowNew, JNI(FindClass, "outside/Outsider$Alarm"), "theirs") == JNI_OK);
}

CASE(throwNewWithoutSuchAConstructorThrowsAnError) {
  JNI(ThrowNew, JNI(FindClass, "java/io/UncheckedIOException"), "no cause");
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
}

CASE(anExceptionFromJavaPassesThrough) {
  THROWS("jnitests.Subject$Failure", "from Java");
  JNI(CallVoidMethod, subject, METHOD("fail", "()V"));
  EXPECT(JNI(ExceptionCheck));
}

CASE(anExceptionIsCaughtAndThrownAgain) {
  EXPECT(JNI(ExceptionOccurred) == NULL);
  JNI(CallVoidMethod, subject, METHOD("fail", "()V"));
  jthrowable thrown = JNI(ExceptionOccurred);
  JNI(ExceptionClear);
  EXPECT(hasMessage(env, thrown, "from Java"));
  EXPECT(JNI(Throw, thrown) == JNI_OK);
  jthrowable again = JNI(ExceptionOccurred);
  JNI(ExceptionClear);
  EXPECT(JNI(IsSameObject, thrown, again));
}

CASE(theMessageMayBeNull) {
  EXPECT(JNI(ThrowNew, JNI(FindClass, "java/lang/OutOfMemoryError"), NULL) == JNI_OK);
  jthrowable thrown = JNI(ExceptionOccurred);
  JNI(ExceptionClear);
  EXPECT(hasMessage(env, thrown, NULL));
}

CASE(describingAnExceptionClearsIt) {
  JNI(ThrowNew, JNI(FindClass, "jnitests/Subject$Quiet"), "described");
  JNI(ExceptionDescribe);
  EXPECT_NO_EXCEPTION();
}

// The specification lists the functions that may be called while an exception is pending.
CASE(cleaningUpKeepsTheExceptionPending) {
  jintArray array = (jintArray)GET("ints", "[I");
  jstring string = (jstring)GET("text", STRING);
  jint *elements = JNI(GetIntArrayElements, array, NULL);
  const char *bytes = JNI(GetStringUTFChars, string, NULL);
  const jchar *units = JNI(GetStringChars, string, NULL);
  jobject global = JNI(NewGlobalRef, subject);
  jweak weak = JNI(NewWeakGlobalRef, subject);
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK);
  elements[0] = 9;

  JNI(CallVoidMethod, subject, METHOD("fail", "()V"));
  EXPECT(JNI(PushLocalFrame, 1) == JNI_OK);
  JNI(PopLocalFrame, NULL);
  EXPECT(JNI(MonitorExit, subject) == JNI_OK);
  JNI(ReleaseIntArrayElements, array, elements, 0);
  JNI(ReleaseStringUTFChars, string, bytes);
  JNI(ReleaseStringChars, string, units);
  JNI(DeleteLocalRef, string);
  JNI(DeleteGlobalRef, global);
  JNI(DeleteWeakGlobalRef, weak);
  EXPECT_EXCEPTION("jnitests/Subject$Failure");

  jint first = 0;
  JNI(GetIntArrayRegion, array, 0, 1, &first);
  EXPECT(first == 9);
}
