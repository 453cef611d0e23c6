#include "cases.h"

// Small arrays may be delegated in another way than large ones.
enum { kSmall = 3, kLarge = 100000 };

#define ARRAY_CASES(Type, type, signature, value)                                                  \
  static type last##Type(JNIEnv *env, type##Array array) {                                         \
    type element = 0;                                                                              \
    JNI(Get##Type##ArrayRegion, array, JNI(GetArrayLength, array) - 1, 1, &element);               \
    EXPECT_NO_EXCEPTION();                                                                         \
    return element;                                                                                \
  }                                                                                                \
  CASE(regionsOf##Type##Arrays) {                                                                  \
    type##Array array = JNI(New##Type##Array, kSmall);                                             \
    const type sent[2] = {value, value};                                                           \
    type got[kSmall] = {1, 0, 0};                                                                  \
    EXPECT(JNI(IsInstanceOf, array, JNI(FindClass, "[" signature)));                               \
    JNI(Set##Type##ArrayRegion, array, 1, 2, sent);                                                \
    EXPECT_NO_EXCEPTION();                                                                         \
    JNI(Get##Type##ArrayRegion, array, 0, kSmall, got);                                            \
    EXPECT_NO_EXCEPTION();                                                                         \
    EXPECT(got[0] == 0 && got[1] == sent[0] && got[2] == sent[0]);                                 \
    JNI(Get##Type##ArrayRegion, array, 2, 2, got);                                                 \
    EXPECT_EXCEPTION("java/lang/ArrayIndexOutOfBoundsException");                                  \
    JNI(Set##Type##ArrayRegion, array, -1, 1, sent);                                               \
    EXPECT_EXCEPTION("java/lang/ArrayIndexOutOfBoundsException");                                  \
  }                                                                                                \
  CASE(shortRegionsOf##Type##ArraysAreExact) {                                                     \
    enum { kLength = 50 };                                                                         \
    type##Array array = JNI(New##Type##Array, kLength);                                            \
    type sent[kLength];                                                                            \
    for (int i = 0; i < kLength; ++i) {                                                            \
      sent[i] = (type)(signature[0] == 'Z' ? i % 3 != 0 : (i + 1) * 0x01030507);                   \
    }                                                                                              \
    JNI(Set##Type##ArrayRegion, array, 0, kLength, sent);                                          \
    for (jsize start = 0; start <= kLength; ++start) {                                             \
      for (jsize length = 0; start + length <= kLength; ++length) {                                \
        type got[kLength + 1] = {0};                                                               \
        JNI(Get##Type##ArrayRegion, array, start, length, got);                                    \
        EXPECT(__builtin_memcmp(got, sent + start, length * sizeof(type)) == 0 &&                  \
               got[length] == 0);                                                                  \
      }                                                                                            \
    }                                                                                              \
    EXPECT_NO_EXCEPTION();                                                                         \
  }                                                                                                \
  CASE(elementsOf##Type##Arrays) {                                                                 \
    for (jsize size = kSmall; size <= kLarge; size += kLarge - kSmall) {                           \
      type##Array array = JNI(New##Type##Array, size);                                             \
      __typeof__(type) *elements = JNI(Get##Type##ArrayElements, array, NULL);                     \
      EXPECT(elements[0] == 0 && elements[size - 1] == 0);                                         \
      elements[size - 1] = value;                                                                  \
      JNI(Release##Type##ArrayElements, array, elements, 0);                                       \
      EXPECT(last##Type(env, array) == (type)(value));                                             \
    }                                                                                              \
  }                                                                                                \
  CASE(critical##Type##Arrays) {                                                                   \
    type##Array array = JNI(New##Type##Array, kSmall);                                             \
    void *elements = JNI(GetPrimitiveArrayCritical, array, NULL);                                  \
    ((__typeof__(type) *)elements)[kSmall - 1] = value;                                            \
    JNI(ReleasePrimitiveArrayCritical, array, elements, 0);                                        \
    EXPECT(last##Type(env, array) == (type)(value));                                               \
  }
FOR_EACH_PRIMITIVE(ARRAY_CASES)

CASE(shortRegionsAreExactThroughoutALongArray) {
  enum { kLength = 1 << 19 };
  jlongArray array = JNI(NewLongArray, kLength);
  for (jsize start = 1; start < kLength; start *= 2) {
    const jlong sent[2] = {start, -start};
    jlong got[2] = {0, 0};
    JNI(SetLongArrayRegion, array, start, 2, sent);
    JNI(GetLongArrayRegion, array, start, 2, got);
    EXPECT(got[0] == sent[0] && got[1] == sent[1]);
  }
  EXPECT_NO_EXCEPTION();
}

CASE(commitWritesBackAndKeepsTheElements) {
  for (jsize size = kSmall; size <= kLarge; size += kLarge - kSmall) {
    jintArray array = JNI(NewIntArray, size);
    jint *elements = JNI(GetIntArrayElements, array, NULL);
    elements[size - 1] = 1;
    JNI(ReleaseIntArrayElements, array, elements, JNI_COMMIT);
    EXPECT(lastInt(env, array) == 1);
    elements[size - 1] = 2;
    JNI(ReleaseIntArrayElements, array, elements, 0);
    EXPECT(lastInt(env, array) == 2);
  }
}

CASE(abortDropsTheChanges) {
  for (jsize size = kSmall; size <= kLarge; size += kLarge - kSmall) {
    jintArray array = JNI(NewIntArray, size);
    jboolean isCopy = 2;
    jint *elements = JNI(GetIntArrayElements, array, &isCopy);
    elements[size - 1] = 1;
    JNI(ReleaseIntArrayElements, array, elements, JNI_ABORT);
    EXPECT(isCopy == JNI_TRUE || isCopy == JNI_FALSE);
    EXPECT(lastInt(env, array) == 0);
  }
}

CASE(theSameArrayTwiceIsReleasedSeparately) {
  for (jsize size = kSmall; size <= kLarge; size += kLarge - kSmall) {
    jintArray array = JNI(NewIntArray, size);
    jint *first = JNI(GetIntArrayElements, array, NULL);
    jint *second = JNI(GetIntArrayElements, array, NULL);
    JNI(ReleaseIntArrayElements, array, first, JNI_ABORT);
    second[size - 1] = 7;
    JNI(ReleaseIntArrayElements, array, second, 0);
    EXPECT(lastInt(env, array) == 7);
  }
}

CASE(elementsSurviveACollection) {
  for (jsize size = kSmall; size <= kLarge; size += kLarge - kSmall) {
    jintArray array = JNI(NewIntArray, size);
    jint *elements = JNI(GetIntArrayElements, array, NULL);
    elements[size - 1] = 4;
    collect(env, subject);
    ++elements[size - 1];
    JNI(ReleaseIntArrayElements, array, elements, 0);
    EXPECT(lastInt(env, array) == 5);
  }
}

CASE(elementsAreReleasedThroughAnyReference) {
  jintArray array = JNI(NewIntArray, kLarge);
  jintArray other = (jintArray)JNI(NewLocalRef, array);
  jint *elements = JNI(GetIntArrayElements, array, NULL);
  JNI(DeleteLocalRef, array);
  elements[kLarge - 1] = 6;
  JNI(ReleaseIntArrayElements, other, elements, 0);
  EXPECT(lastInt(env, other) == 6);
}

CASE(criticalRegionsNestAndEndInAnyOrder) {
  enum { kArrays = 40 };
  jintArray arrays[kArrays];
  jint *elements[kArrays];
  for (int i = 0; i < kArrays; ++i) {
    arrays[i] = JNI(NewIntArray, 1);
  }
  for (int i = 0; i < kArrays; ++i) {
    elements[i] = (jint *)JNI(GetPrimitiveArrayCritical, arrays[i], NULL);
  }
  for (int step = 0; step < kArrays; ++step) {
    const int i = step * 7 % kArrays;
    *elements[i] = i;
    JNI(ReleasePrimitiveArrayCritical, arrays[i], elements[i], 0);
  }
  for (int i = 0; i < kArrays; ++i) {
    EXPECT(lastInt(env, arrays[i]) == i);
  }
}

CASE(oneArrayIsCriticalTwice) {
  jintArray array = (jintArray)GET("ints", "[I");
  jint *from = (jint *)JNI(GetPrimitiveArrayCritical, array, NULL);
  jint *to = (jint *)JNI(GetPrimitiveArrayCritical, array, NULL);
  const jint sum = from[0] + from[1];
  JNI(ReleasePrimitiveArrayCritical, array, from, JNI_ABORT);
  to[3] = sum;
  JNI(ReleasePrimitiveArrayCritical, array, to, 0);
  EXPECT(lastInt(env, array) == 3);
}

CASE(emptyArraysAreDelegatedToo) {
  jbyteArray array = JNI(NewByteArray, 0);
  jbyte *elements = JNI(GetByteArrayElements, array, NULL);
  EXPECT(elements != NULL);
  JNI(ReleaseByteArrayElements, array, elements, 0);
  void *critical = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(ReleasePrimitiveArrayCritical, array, critical, 0);
  EXPECT(critical != NULL);
  JNI(SetByteArrayRegion, array, 0, 0, NULL);
  EXPECT_NO_EXCEPTION();
}

CASE(badSizesThrow) {
  jint element = 0;
  EXPECT(JNI(NewIntArray, -1) == NULL);
  EXPECT_EXCEPTION("java/lang/NegativeArraySizeException");
  JNI(GetIntArrayRegion, (jintArray)GET("ints", "[I"), 0, -1, &element);
  EXPECT_EXCEPTION("java/lang/ArrayIndexOutOfBoundsException");
}

CASE(objectArrays) {
  jobjectArray array = JNI(NewObjectArray, 2, SUBJECT_CLASS, subject);
  jobject derived = MAKE("derived");
  JNI(SetObjectArrayElement, array, 1, derived);
  EXPECT(JNI(GetArrayLength, array) == 2);
  EXPECT(JNI(IsSameObject, JNI(GetObjectArrayElement, array, 0), subject));
  EXPECT(JNI(IsSameObject, JNI(GetObjectArrayElement, array, 1), derived));
  JNI(SetObjectArrayElement, array, 0, NULL);
  EXPECT(JNI(GetObjectArrayElement, array, 0) == NULL);
  EXPECT(JNI(GetObjectArrayElement, array, 2) == NULL);
  EXPECT_EXCEPTION("java/lang/ArrayIndexOutOfBoundsException");
  JNI(SetObjectArrayElement, array, 0, JNI(NewStringUTF, "wrong"));
  EXPECT_EXCEPTION("java/lang/ArrayStoreException");
}

CASE(arraysOfArrays) {
  jobjectArray rows = JNI(NewObjectArray, 2, JNI(FindClass, "[I"), NULL);
  JNI(SetObjectArrayElement, rows, 1, GET("ints", "[I"));
  EXPECT(lastInt(env, (jintArray)JNI(GetObjectArrayElement, rows, 1)) == 4);
}
