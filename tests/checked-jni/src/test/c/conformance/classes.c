#include "cases.h"

CASE(findClassFindsClassesAndArrays) {
  EXPECT(JNI(IsSameObject, SUBJECT_CLASS, JNI(GetObjectClass, subject)));
  EXPECT(JNI(IsInstanceOf, GET("ints", "[I"), JNI(FindClass, "[I")));
  EXPECT(JNI(IsInstanceOf, GET("strings", "[" STRING), JNI(FindClass, "[" OBJECT)));
  EXPECT(!JNI(IsInstanceOf, subject, JNI(FindClass, "[[" SUBJECT)));
}

CASE(aMissingClassThrows) {
  EXPECT(JNI(FindClass, "jnitests/Absent") == NULL);
  EXPECT_EXCEPTION("java/lang/NoClassDefFoundError");
}

CASE(superclasses) {
  jclass object = JNI(FindClass, "java/lang/Object");
  jclass derived = JNI(FindClass, "jnitests/Derived");
  EXPECT(JNI(IsSameObject, JNI(GetSuperclass, derived), SUBJECT_CLASS));
  EXPECT(JNI(IsSameObject, JNI(GetSuperclass, JNI(FindClass, "[I")), object));
  EXPECT(JNI(GetSuperclass, object) == NULL);
  EXPECT(JNI(GetSuperclass, JNI(FindClass, "java/lang/Runnable")) == NULL);
}

CASE(assignability) {
  jclass derived = JNI(FindClass, "jnitests/Derived");
  EXPECT(JNI(IsAssignableFrom, derived, SUBJECT_CLASS));
  EXPECT(JNI(IsAssignableFrom, derived, JNI(FindClass, "java/lang/Runnable")));
  EXPECT(!JNI(IsAssignableFrom, SUBJECT_CLASS, derived));
  EXPECT(!JNI(IsInstanceOf, subject, derived));
  EXPECT(JNI(IsInstanceOf, NULL, derived));
}

CASE(aClassIsAnObjectWithAName) {
  jclass type = JNI(GetObjectClass, subject);
  jmethodID getName = JNI(GetMethodID, JNI(GetObjectClass, type), "getName", "()" STRING);
  jobject name = JNI(CallObjectMethod, type, getName);
  EXPECT_NO_EXCEPTION();
  EXPECT(hasText(env, name, "jnitests.Subject"));
}

CASE(lookingUpAMemberInitialisesItsClass) {
  jclass lazy = JNI(FindClass, "jnitests/Subject$Lazy");
  EXPECT(JNI(GetStaticIntField, lazy, JNI(GetStaticFieldID, lazy, "value", "I")) == 31);
}

CASE(allocObjectRunsNoConstructor) {
  jclass type = JNI(FindClass, "jnitests/Subject$Blank");
  jfieldID value = JNI(GetFieldID, type, "value", "I");
  jobject blank = JNI(AllocObject, type);
  EXPECT(JNI(GetIntField, blank, value) == 0);
}

#ifdef __cplusplus
#define NEW_CLASS "InCxx"
#else
#define NEW_CLASS "FromC"
#endif

CASE(defineClassTakesBytes) {
  const char *name = "jnitests/Subject$" NEW_CLASS;
  jbyteArray file = (jbyteArray)MAKE(NEW_CLASS);
  jobject loader = MAKE("class loader");
  const jsize size = JNI(GetArrayLength, file);
  jbyte *bytes = JNI(GetByteArrayElements, file, NULL);
  EXPECT(JNI(DefineClass, name, loader, bytes, 20) == NULL);
  EXPECT_EXCEPTION("java/lang/ClassFormatError");
  jclass defined = JNI(DefineClass, name, loader, bytes, size);
  EXPECT_NO_EXCEPTION();
  EXPECT(JNI(IsSameObject, defined, JNI(FindClass, name)));
  JNI(ReleaseByteArrayElements, file, bytes, JNI_ABORT);
}

static jint JNICALL replacement(UNUSED JNIEnv *env, UNUSED jclass type) { return 2; }

// The exported function returns 1.
CASE(nativeMethodsCanBeRegisteredAgain) {
  jclass type = JNI(FindClass, "jnitests/conformance/Rebound");
  jmethodID which = JNI(GetStaticMethodID, type, "which", "()I");
  JNINativeMethod method = {(char *)"which", (char *)"()I", (void *)replacement};
  EXPECT_RETURNS(JNI(CallStaticIntMethod, type, which), 1);
  EXPECT(JNI(RegisterNatives, type, &method, 1) == JNI_OK);
  EXPECT_RETURNS(JNI(CallStaticIntMethod, type, which), 2);
  EXPECT(JNI(UnregisterNatives, type) == JNI_OK);
  EXPECT_RETURNS(JNI(CallStaticIntMethod, type, which), 1);

  method.name = (char *)"absent";
  EXPECT(JNI(RegisterNatives, type, &method, 1) < 0);
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
}

CASE(newerFunctionsFollowTheVersion) {
  const jint version = JNI(GetVersion);
  EXPECT(version >= JNI_VERSION_1_6);
#ifdef JNI_VERSION_9
  if (version >= JNI_VERSION_9) {
    EXPECT(JNI(IsSameObject, JNI(GetModule, SUBJECT_CLASS), MAKE("module")));
  }
#endif
#ifdef JNI_VERSION_21
  if (version >= JNI_VERSION_21) {
    EXPECT(!JNI(IsVirtualThread, MAKE("thread")));
    EXPECT(JNI(IsVirtualThread, MAKE("virtual thread")));
    EXPECT(!JNI(IsVirtualThread, NULL));
  }
#endif
#ifdef JNI_VERSION_24
  if (version >= JNI_VERSION_24) {
    EXPECT(JNI(GetStringUTFLengthAsLong, JNI(NewStringUTF, "caf\xc3\xa9")) == 5);
  }
#endif
}
