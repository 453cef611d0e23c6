#include "cases.h"

#define FIELD_CASES(Type, type, signature, value)                                                  \
  CASE(instance##Type##FieldRoundTrips) {                                                          \
    jfieldID field = FIELD("a" #Type, signature);                                                  \
    EXPECT(JNI(Get##Type##Field, subject, field) == 0);                                            \
    JNI(Set##Type##Field, subject, field, value);                                                  \
    EXPECT(JNI(Get##Type##Field, subject, field) == (type)(value));                                \
    EXPECT_RETURNS(JNI(Call##Type##Method, subject, METHOD("get" #Type, "()" signature)),          \
                   (type)(value));                                                                 \
  }                                                                                                \
  CASE(static##Type##FieldRoundTrips) {                                                            \
    jfieldID field = STATIC_FIELD("static" #Type, signature);                                      \
    JNI(SetStatic##Type##Field, SUBJECT_CLASS, field, value);                                      \
    EXPECT(JNI(GetStatic##Type##Field, SUBJECT_CLASS, field) == (type)(value));                    \
    JNI(SetStatic##Type##Field, SUBJECT_CLASS, field, 0);                                          \
    EXPECT(JNI(GetStatic##Type##Field, SUBJECT_CLASS, field) == 0);                                \
  }
FOR_EACH_PRIMITIVE(FIELD_CASES)

CASE(objectFieldTakesItsTypeAndNull) {
  jfieldID field = FIELD("text", STRING);
  EXPECT(hasText(env, JNI(GetObjectField, subject, field), "text"));
  JNI(SetObjectField, subject, field, JNI(NewStringUTF, "other"));
  EXPECT(hasText(env, JNI(GetObjectField, subject, field), "other"));
  JNI(SetObjectField, subject, field, NULL);
  EXPECT(JNI(GetObjectField, subject, field) == NULL);
}

CASE(objectFieldTakesSubtypes) {
  jobject derived = MAKE("derived");
  JNI(SetObjectField, subject, FIELD("next", SUBJECT), derived);
  EXPECT(JNI(IsSameObject, GET("next", SUBJECT), derived));
  JNI(SetObjectField, subject, FIELD("task", "Ljava/lang/Runnable;"), derived);
  EXPECT(JNI(IsSameObject, GET("task", "Ljava/lang/Runnable;"), derived));
  JNI(SetObjectField, subject, FIELD("any", OBJECT), GET("ints", "[I"));
  EXPECT(JNI(GetArrayLength, (jarray)GET("any", OBJECT)) == 4);
}

CASE(arrayFieldsAreCovariant) {
  jobject strings = GET("strings", "[" STRING);
  JNI(SetObjectField, subject, FIELD("objects", "[" OBJECT), strings);
  EXPECT(JNI(IsSameObject, GET("objects", "[" OBJECT), strings));
}

CASE(staticObjectFieldRoundTrips) {
  jfieldID field = STATIC_FIELD("staticText", STRING);
  JNI(SetStaticObjectField, SUBJECT_CLASS, field, JNI(NewStringUTF, "kept"));
  EXPECT(hasText(env, JNI(GetStaticObjectField, SUBJECT_CLASS, field), "kept"));
  JNI(SetStaticObjectField, SUBJECT_CLASS, field, NULL);
  EXPECT(JNI(GetStaticObjectField, SUBJECT_CLASS, field) == NULL);
}

CASE(privateAndFinalFieldsCanBeRead) {
  EXPECT(JNI(GetIntField, subject, FIELD("hidden", "I")) == 17);
  EXPECT(JNI(GetIntField, subject, FIELD("fixed", "I")) == 23);
  EXPECT(JNI(GetStaticIntField, SUBJECT_CLASS, STATIC_FIELD("CONSTANT", "I")) == 29);
}

CASE(inheritedFieldsAreFoundThroughTheSubclass) {
  jobject derived = MAKE("derived");
  jclass type = JNI(GetObjectClass, derived);
  JNI(SetIntField, derived, JNI(GetFieldID, type, "aInt", "I"), 5);
  EXPECT(JNI(GetIntField, derived, FIELD("aInt", "I")) == 5);
  EXPECT(JNI(GetStaticIntField, type, JNI(GetStaticFieldID, type, "CONSTANT", "I")) == 29);
}

CASE(aShadowingFieldIsAnotherField) {
  jobject derived = MAKE("derived");
  jfieldID shadowing = JNI(GetFieldID, JNI(GetObjectClass, derived), "hidden", "I");
  EXPECT(JNI(GetIntField, derived, shadowing) == 18);
  EXPECT(JNI(GetIntField, derived, FIELD("hidden", "I")) == 17);
}

CASE(aFieldKeepsItsId) {
  jfieldID field = FIELD("aInt", "I");
  EXPECT(field == FIELD("aInt", "I"));
  EXPECT(field == JNI(GetFieldID, JNI(FindClass, "jnitests/Derived"), "aInt", "I"));
  EXPECT(field != FIELD("hidden", "I"));
}

CASE(missingFieldsThrow) {
  EXPECT(FIELD("absent", "I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
  EXPECT(FIELD("aInt", "J") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
  EXPECT(FIELD("staticInt", "I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
  EXPECT(STATIC_FIELD("aInt", "I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchFieldError");
}

CASE(fieldsConvertToAndFromReflection) {
  jfieldID field = JNI(FromReflectedField, MAKE("field hidden"));
  EXPECT(JNI(GetIntField, subject, field) == 17);
  jobject reflected = JNI(ToReflectedField, SUBJECT_CLASS, field, JNI_FALSE);
  EXPECT(JNI(FromReflectedField, reflected) == FIELD("hidden", "I"));
  reflected = JNI(ToReflectedField, SUBJECT_CLASS, STATIC_FIELD("CONSTANT", "I"), JNI_TRUE);
  EXPECT(JNI(GetStaticIntField, SUBJECT_CLASS, JNI(FromReflectedField, reflected)) == 29);
}
