// No JNI call makes a value of the wrong type, or skips a rule that bytecode must obey.
#include "cases.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MISUSE(name, action)                                                                       \
  CASE(name) { FAULTS(JNI_MISUSE, action); }

#define TEXT JNI(NewStringUTF, "a string")
#define INTS GET("ints", "[I")
#define STRINGS GET("strings", "[" STRING)
#define INT_FIELD FIELD("aInt", "I")
#define INT_METHOD METHOD("getInt", "()I")
#define STATIC_INT STATIC_FIELD("staticInt", "I")
#define STATIC_ECHO STATIC_METHOD("staticEcho", "(I)I")
#define ECHO_STRING METHOD("echo", "(" STRING ")" STRING)
#define ADD_TO STATIC_METHOD("addTo", "(" SUBJECT "I)V")
#define CONSTRUCTOR METHOD("<init>", "(I)V")
#define STRING_CLASS JNI(FindClass, "java/lang/String")
#define DERIVED_CLASS JNI(FindClass, "jnitests/Derived")

static jlong scratch[16];

// Missing checks for null.
MISUSE(nullFieldReceiver, JNI(GetIntField, NULL, INT_FIELD))
MISUSE(nullMethodReceiver, JNI(CallIntMethod, NULL, INT_METHOD))
MISUSE(classOfNull, JNI(GetObjectClass, NULL))
MISUSE(nullClassForAField, JNI(GetFieldID, NULL, "aInt", "I"))
MISUSE(nullClassForAMethod, JNI(GetStaticMethodID, NULL, "addTo", "()V"))
MISUSE(nullClassForAnInstanceTest, JNI(IsInstanceOf, subject, NULL))
MISUSE(nullClassForAnArray, JNI(NewObjectArray, 1, NULL, NULL))
MISUSE(nullClassToThrow, JNI(ThrowNew, NULL, "message"))
MISUSE(nullThrowable, JNI(Throw, NULL))
MISUSE(nullArray, JNI(GetArrayLength, NULL))
MISUSE(elementsOfNull, JNI(GetIntArrayElements, NULL, NULL))
MISUSE(criticalOfNull, JNI(GetPrimitiveArrayCritical, NULL, NULL))
MISUSE(lengthOfANullString, JNI(GetStringLength, NULL))
MISUSE(charactersOfANullString, JNI(GetStringUTFChars, NULL, NULL))
MISUSE(nullMonitor, JNI(MonitorEnter, NULL))
CASE(nullFieldId) { FAULTS(JNI_MISUSE, JNI(GetIntField, subject, NULL)); }
CASE(nullMethodId) { FAULTS(JNI_MISUSE, JNI(CallVoidMethod, subject, NULL)); }

// Receivers.

CASE(aDeclaredTypeVouchesForItsSupertypesOnly) {
  jclass type = DERIVED_CLASS;
  jfieldID own = JNI(GetFieldID, type, "hidden", "I");
  jfieldID inherited = FIELD("hidden", "I");
  jobject derived = JNI(NewObject, type, JNI(GetMethodID, type, "<init>", "()V"));
  jobject other = JNI(NewObject, SUBJECT_CLASS, METHOD("<init>", "()V"));
  JNI(SetObjectField, other, FIELD("next", SUBJECT), derived);
  for (int i = 0; i < 2; i++) {
    EXPECT(JNI(GetIntField, derived, inherited) == 17);
    EXPECT(JNI(GetIntField, JNI(GetObjectField, other, FIELD("next", SUBJECT)), own) == 18);
  }
  FAULTS(JNI_MISUSE, JNI(GetIntField, other, own));
}

MISUSE(fieldOfAnotherClass, JNI(SetIntField, TEXT, INT_FIELD, 42))
MISUSE(fieldOfAnArray, JNI(SetIntField, INTS, INT_FIELD, 42))
MISUSE(fieldOfASubclass,
       JNI(SetIntField, subject, JNI(GetFieldID, DERIVED_CLASS, "hidden", "I"), 1))
MISUSE(fieldOfTheClassObject, JNI(SetIntField, SUBJECT_CLASS, INT_FIELD, 42))
MISUSE(methodOfAnotherClass, JNI(CallIntMethod, TEXT, INT_METHOD))
MISUSE(methodOfAnInterface,
       JNI(CallVoidMethod, subject, METHOD_OF("java/util/List", "clear", "()V")))
MISUSE(nonvirtualOnAnotherClass, JNI(CallNonvirtualIntMethod, TEXT, SUBJECT_CLASS, INT_METHOD))

// Static or not.
MISUSE(staticFieldAsInstance, JNI(SetIntField, subject, STATIC_INT, 42))
MISUSE(instanceFieldAsStatic, JNI(SetStaticIntField, SUBJECT_CLASS, INT_FIELD, 42))
MISUSE(staticMethodAsInstance, JNI(CallIntMethod, subject, STATIC_ECHO, 1))
MISUSE(instanceMethodAsStatic, JNI(CallStaticIntMethod, SUBJECT_CLASS, INT_METHOD))
MISUSE(staticMethodAsNonvirtual,
       JNI(CallNonvirtualIntMethod, subject, SUBJECT_CLASS, STATIC_ECHO, 1))

// Field types and stored values.
MISUSE(referenceReadAsALong, JNI(GetLongField, subject, FIELD("text", STRING)))
MISUSE(referenceWrittenAsAnInt, JNI(SetIntField, subject, FIELD("text", STRING), 42))
MISUSE(longReadAsAReference, JNI(GetObjectField, subject, FIELD("aLong", "J")))
MISUSE(intWrittenAsALong, JNI(SetLongField, subject, INT_FIELD, -1))
MISUSE(intWrittenAsAFloat, JNI(SetFloatField, subject, INT_FIELD, 1))
MISUSE(booleanWrittenAsAByte, JNI(SetByteField, subject, FIELD("aBoolean", "Z"), 2))
MISUSE(staticIntReadAsAReference, JNI(GetStaticObjectField, SUBJECT_CLASS, STATIC_INT))
MISUSE(storeOfAnotherClass, JNI(SetObjectField, subject, FIELD("text", STRING), subject))
MISUSE(storeWithoutTheInterface,
       JNI(SetObjectField, subject, FIELD("task", "Ljava/lang/Runnable;"), subject))
MISUSE(storeOfAnotherArrayType,
       JNI(SetObjectField, subject, FIELD("ints", "[I"), GET("bytes", "[B")))
MISUSE(storeOfIntsAsObjects, JNI(SetObjectField, subject, FIELD("objects", "[" OBJECT), INTS))
MISUSE(staticStoreOfAnotherClass,
       JNI(SetStaticObjectField, SUBJECT_CLASS, STATIC_FIELD("staticText", STRING), subject))
MISUSE(storeToAFinalField, JNI(SetIntField, subject, FIELD("fixed", "I"), 42))
MISUSE(storeToAConstant, JNI(SetStaticIntField, SUBJECT_CLASS, STATIC_FIELD("CONSTANT", "I"), 42))

// A reference that passed one check must not be taken to pass another.
CASE(aReferenceCheckedForAnotherType) {
  jstring text = TEXT;
  EXPECT(JNI(GetStringLength, text) == 8);
  EXPECT_RETURNS(JNI(CallObjectMethod, subject, ECHO_STRING, text) != NULL, true);
  FAULTS(JNI_MISUSE, JNI(SetObjectField, subject, FIELD("next", SUBJECT), text));
}

CASE(aSlotThatHeldTheRightType) {
  jfieldID field = INT_FIELD;
  jobject right = JNI(NewLocalRef, subject);
  EXPECT(JNI(GetIntField, right, field) == 0);
  JNI(DeleteLocalRef, right);
  FAULTS(JNI_MISUSE, JNI(SetIntField, TEXT, field, 42));
}

// Arguments and results.
static void callWithList(JNIEnv *env, jmethodID method, ...) {
  va_list list;
  va_start(list, method);
  JNI(CallStaticVoidMethodV, SUBJECT_CLASS, method, list);
  va_end(list);
}

MISUSE(argumentOfAnotherClass, JNI(CallObjectMethod, subject, ECHO_STRING, subject))
MISUSE(argumentOfAnotherClassInAnArray,
       JNI(CallObjectMethodA, subject, ECHO_STRING, &(jvalue){.l = subject}))
MISUSE(argumentOfAnotherClassInAList, callWithList(env, ADD_TO, TEXT, 1))
MISUSE(tooFewArguments, JNI(CallStaticVoidMethod, SUBJECT_CLASS, ADD_TO, subject))
MISUSE(tooManyArguments, JNI(CallStaticVoidMethod, SUBJECT_CLASS, ADD_TO, subject, 1, 2))
CASE(tooFewArgumentsInAList) { FAULTS(JNI_MISUSE, callWithList(env, ADD_TO, subject)); }
CASE(tooFewArgumentsInAnArray) {
  FAULTS(BOUNDS, JNI(CallStaticVoidMethodA, SUBJECT_CLASS, ADD_TO, &(jvalue){.l = subject}));
}
CASE(aNumberAsAnObjectArgument) { FAULTS(TAG, JNI(CallObjectMethod, subject, ECHO_STRING, 64L)); }
CASE(cTextAsAnObjectArgument) { FAULTS(SEAL, JNI(CallObjectMethod, subject, ECHO_STRING, "text")); }
MISUSE(intResultAsAReference, JNI(CallObjectMethod, subject, INT_METHOD))
MISUSE(referenceResultAsALong, JNI(CallLongMethod, subject, ECHO_STRING, TEXT))
MISUSE(voidResultAsAReference, JNI(CallObjectMethod, subject, METHOD("add", "(I)V"), 1))
MISUSE(intResultAsADouble, JNI(CallStaticDoubleMethod, SUBJECT_CLASS, STATIC_ECHO, 1))

// Constructors.
MISUSE(constructingTwice, JNI(CallVoidMethod, subject, CONSTRUCTOR, 42))
MISUSE(constructingTwiceNonvirtually,
       JNI(CallNonvirtualVoidMethod, subject, SUBJECT_CLASS, CONSTRUCTOR, 42))
MISUSE(aMethodAsAConstructor, JNI(NewObject, SUBJECT_CLASS, METHOD("add", "(I)V"), 1))
MISUSE(theConstructorOfAnotherClass, JNI(NewObject, STRING_CLASS, CONSTRUCTOR, 1))
MISUSE(theConstructorOfTheSuperclass, JNI(NewObject, DERIVED_CLASS, CONSTRUCTOR, 1))

CASE(aStaticInitialiserCannotRunAgain) {
  jclass lazy = JNI(FindClass, "jnitests/Subject$Lazy");
  EXPECT(JNI(GetStaticMethodID, lazy, "<clinit>", "()V") == NULL);
  THROWS("java.lang.NoSuchMethodError", "<clinit>");
}

// Objects in the place of classes, arrays, strings, throwables and reflected members.
MISUSE(anObjectAsAClass, JNI(GetFieldID, subject, "aInt", "I"))
MISUSE(anObjectAsASuperclass, JNI(IsAssignableFrom, SUBJECT_CLASS, subject))
MISUSE(superclassOfAnObject, JNI(GetSuperclass, subject))
MISUSE(instanceOfAnObject, JNI(IsInstanceOf, subject, subject))
MISUSE(anObjectAsAStaticOwner, JNI(CallStaticIntMethod, subject, STATIC_ECHO, 1))
MISUSE(anArrayOfAPrimitiveClass, JNI(NewObjectArray, 1, MAKE("primitive class"), NULL))
MISUSE(throwingAPrimitiveClass, JNI(ThrowNew, MAKE("primitive class"), "message"))
MISUSE(lengthOfAnObject, JNI(GetArrayLength, subject))
MISUSE(elementsOfAnObject, JNI(GetIntArrayElements, subject, NULL))
MISUSE(elementsOfAnotherType, JNI(GetLongArrayElements, INTS, NULL))
MISUSE(elementsOfAnObjectArray, JNI(GetIntArrayElements, STRINGS, NULL))
MISUSE(criticalOfAnObjectArray, JNI(GetPrimitiveArrayCritical, STRINGS, NULL))
MISUSE(criticalOfAString, JNI(GetPrimitiveArrayCritical, TEXT, NULL))
MISUSE(regionOfAnotherType, JNI(SetLongArrayRegion, INTS, 0, 4, scratch))
MISUSE(regionOfAnObjectArray, JNI(SetIntArrayRegion, STRINGS, 0, 1, (jint *)scratch))
MISUSE(booleansAsBytes, JNI(SetByteArrayRegion, GET("booleans", "[Z"), 0, 1, (const jbyte *)"\2"))
MISUSE(objectFromAnIntArray, JNI(GetObjectArrayElement, INTS, 0))
MISUSE(objectIntoAnIntArray, JNI(SetObjectArrayElement, INTS, 0, subject))
MISUSE(lengthOfANonString, JNI(GetStringLength, subject))
MISUSE(charactersOfANonString, JNI(GetStringChars, INTS, NULL))
MISUSE(criticalOfANonString, JNI(GetStringCritical, subject, NULL))
MISUSE(regionOfANonString, JNI(GetStringUTFRegion, subject, 0, 1, (char *)scratch))
MISUSE(throwingAnObject, JNI(Throw, subject))
MISUSE(throwingANonThrowableClass, JNI(ThrowNew, STRING_CLASS, "message"))
MISUSE(anObjectAsAReflectedField, JNI(FromReflectedField, subject))
MISUSE(aFieldAsAReflectedMethod, JNI(FromReflectedMethod, MAKE("field hidden")))

// HotSpot fills the array with no check.
MISUSE(anInitialElementOfAnotherClass, JNI(NewObjectArray, 1, STRING_CLASS, subject))

// Memory that C hands to the JNI.
static void *unterminated(const char *text) {
  // NOLINTNEXTLINE(bugprone-not-null-terminated-result)
  return memcpy(opaque(malloc(strlen(text))), text, strlen(text));
}

#define OVERRUN(name, action)                                                                      \
  CASE(name) { FAULTS(BOUNDS, action); }

OVERRUN(unterminatedText, JNI(NewStringUTF, unterminated("text")))
OVERRUN(unterminatedClassName, JNI(FindClass, unterminated("java/lang/String")))
OVERRUN(unterminatedFieldName, FIELD(unterminated("aInt"), "I"))
OVERRUN(unterminatedSignature, METHOD("getInt", unterminated("()I")))
OVERRUN(unterminatedMessage, JNI(ThrowNew, JNI(FindClass, "java/lang/Error"), unterminated("text")))
OVERRUN(regionIntoAShortBuffer, JNI(GetIntArrayRegion, INTS, 0, 4, opaque(malloc(15))))
OVERRUN(regionFromAShortBuffer, JNI(SetIntArrayRegion, INTS, 0, 4, opaque(calloc(15, 1))))
OVERRUN(stringFromAShortBuffer, JNI(NewString, opaque(calloc(7, 1)), 4))
OVERRUN(stringIntoAShortBuffer, JNI(GetStringRegion, TEXT, 0, 4, opaque(malloc(7))))
OVERRUN(utf8IntoAShortBuffer,
        JNI(GetStringUTFRegion, JNI(NewStringUTF, "\xe2\x82\xac"), 0, 1, opaque(malloc(2))))
OVERRUN(isCopyOutOfBounds, JNI(GetIntArrayElements, INTS, (jboolean *)opaque(malloc(1)) + 1))
OVERRUN(vmOutOfBounds, JNI(GetJavaVM, opaque(malloc(4))))

CASE(regionIntoAConstant) {
  FAULTS(PERMISSION, JNI(GetIntArrayRegion, INTS, 0, 1, opaque("four")));
}

CASE(regionIntoFreedMemory) {
  void *block = opaque(malloc(16));
  free(opaque(block));
  FAULTS(REVOKED, JNI(GetIntArrayRegion, INTS, 0, 4, block));
}

CASE(aNegativeStringLength) { FAULTS(JNI_MISUSE, JNI(NewString, (jchar *)scratch, -1)); }

// Values that Java has no name for.
CASE(booleansAreNormalised) {
  jbooleanArray array = GET("booleans", "[Z");
  jboolean *elements = JNI(GetBooleanArrayElements, array, NULL);
  elements[0] = 2;
  JNI(ReleaseBooleanArrayElements, array, elements, 0);
  JNI(SetBooleanArrayRegion, array, 1, 1, &(jboolean){4});
  JNI(SetBooleanField, subject, FIELD("aBoolean", "Z"), 6);
  jmethodID areTrue = METHOD("areTrue", "(Z)Z");
  EXPECT_RETURNS(JNI(CallBooleanMethod, subject, areTrue, 8), JNI_TRUE);
  EXPECT_RETURNS(JNI(CallBooleanMethodA, subject, areTrue, &(jvalue){.z = 10}), JNI_TRUE);

  elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  elements[0] = 12;
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  EXPECT_RETURNS(JNI(CallBooleanMethod, subject, areTrue, 1), JNI_TRUE);
}

CASE(narrowArgumentsAreTruncated) {
  jmethodID widen = STATIC_METHOD("sum", "(BCS)I");
  EXPECT_RETURNS(JNI(CallStaticIntMethod, SUBJECT_CLASS, widen, 0x7f01, 0x7f0002, 0x7f0003), 6);
}

CASE(malformedUtf8GivesAWellFormedString) {
  const char *const texts[] = {
      "\xff", "a\xc3", "\xe2\x82", "\x80\x80", "\xf0\x9f\x98\x80", "\xc1\x81", "\xe0\x81\x81"};
  jmethodID isSound = STATIC_METHOD("isSound", "(" STRING ")Z");
  for (size_t i = 0; i < sizeof texts / sizeof *texts; ++i) {
    EXPECT_RETURNS(
        JNI(CallStaticBooleanMethod, SUBJECT_CLASS, isSound, JNI(NewStringUTF, texts[i])),
        JNI_TRUE);
  }
}

CASE(malformedNamesAreNotFound) {
  const char *const names[] = {"", "[", "[L", "L;", "\xff\xfe", "[V", "java/lang/\xc3"};
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    EXPECT(JNI(FindClass, names[i]) == NULL);
    EXPECT_EXCEPTION("java/lang/LinkageError");
    EXPECT(METHOD("getInt", names[i]) == NULL);
    EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
    EXPECT(FIELD(names[i], names[i]) == NULL);
    EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
  }
}

CASE(aPrimitiveClassHasNoMembers) {
  jclass primitive = MAKE("primitive class");
  EXPECT(JNI(GetStaticFieldID, primitive, "value", "I") == NULL);
  THROWS("java.lang.NoSuchFieldError", "");
}
