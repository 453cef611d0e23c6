// Arrays, strings and buffers are delegated with exact rights, for as long as they are held.
#include "cases.h"

#include <cheriintrin.h>
#include <stdlib.h>
#include <string.h>

enum { kLarge = 100000 };

#define INTS GET("ints", "[I")
#define LARGE GET("large", "[I")
#define DIRECT GET("direct", "Ljava/nio/ByteBuffer;")
#define ADDRESS(buffer) ((volatile char *)JNI(GetDirectBufferAddress, buffer))

CASE(storingToAReadOnlyBuffer) { FAULTS(PERMISSION, ADDRESS(MAKE("read-only"))[0] = 9); }
CASE(storingToAReadOnlySlice) { FAULTS(PERMISSION, ADDRESS(MAKE("read-only slice"))[0] = 9); }
CASE(storingToAReadOnlyView) { FAULTS(PERMISSION, ADDRESS(MAKE("read-only int view"))[0] = 9); }
CASE(reachingBeforeASlice) { FAULTS(BOUNDS, ADDRESS(MAKE("slice"))[-1] = 9); }
CASE(reachingPastASlice) { FAULTS(BOUNDS, ADDRESS(MAKE("slice"))[4] = 9); }
CASE(reachingPastAView) { FAULTS(BOUNDS, ADDRESS(MAKE("int view"))[16]); }

CASE(aReadOnlyViewOfAWritableBufferThatIsHeld) {
  EXPECT(ADDRESS(DIRECT)[1] == 1);
  FAULTS(PERMISSION, ADDRESS(MAKE("read-only"))[0] = 9);
}

CASE(aRegionIntoAReadOnlyBuffer) {
  FAULTS(PERMISSION, JNI(GetIntArrayRegion, INTS, 0, 1, (jint *)ADDRESS(MAKE("read-only"))));
}

CASE(storingToCriticalCharacters) {
  FAULTS(PERMISSION, *(volatile jchar *)JNI(GetStringCritical, GET("text", STRING), NULL) = 'x');
}

CASE(readingPastUtf8Characters) {
  FAULTS(BOUNDS, ((volatile char *)JNI(GetStringUTFChars, GET("text", STRING), NULL))[5]);
}

CASE(utf8CharactersOfAnyLengthHaveExactBounds) {
  static jchar chars[400];
  static const jchar kOfWidth[] = {'a', 0, 0x20ac};
  for (size_t width = 1; width <= 3; width++) {
    for (jsize length = 0; length < 400; length++) {
      chars[length] = kOfWidth[width - 1];
      jstring text = JNI(NewString, chars, length);
      const char *bytes = JNI(GetStringUTFChars, text, NULL);
      EXPECT(strlen(bytes) == width * length && cheri_length_get(bytes) == width * length + 1);
      JNI(ReleaseStringUTFChars, text, bytes);
      JNI(DeleteLocalRef, text);
    }
  }
}

CASE(usingReleasedCharacters) {
  jstring text = GET("text", STRING);
  const char *chars = JNI(GetStringUTFChars, text, NULL);
  JNI(ReleaseStringUTFChars, text, chars);
  FAULTS(REVOKED, *(const volatile char *)chars);
}

static volatile jint *releasedElements(JNIEnv *env, jintArray array, jint mode) {
  jint *elements = JNI(GetIntArrayElements, array, NULL);
  JNI(ReleaseIntArrayElements, array, elements, mode);
  return elements;
}

CASE(usingReleasedElements) { FAULTS(REVOKED, *releasedElements(env, INTS, 0) = 9); }
CASE(usingAbortedElements) { FAULTS(REVOKED, *releasedElements(env, INTS, JNI_ABORT) = 9); }
CASE(usingReleasedLargeElements) { FAULTS(REVOKED, *releasedElements(env, LARGE, 0) = 9); }

CASE(releasingElementsTwice) {
  jintArray array = LARGE;
  jint *elements = (jint *)releasedElements(env, array, 0);
  FAULTS(JNI_MISUSE | REVOKED, JNI(ReleaseIntArrayElements, array, elements, 0));
}

CASE(releasingElementsIntoAShorterArray) {
  jint *elements = JNI(GetIntArrayElements, LARGE, NULL);
  FAULTS(JNI_MISUSE, JNI(ReleaseIntArrayElements, INTS, elements, 0));
}

CASE(releasingABlockAsElements) {
  FAULTS(JNI_MISUSE, JNI(ReleaseIntArrayElements, INTS, opaque(calloc(4, 4)), 0));
}

CASE(freeingElements) {
  jint *elements = JNI(GetIntArrayElements, LARGE, NULL);
  FAULTS(JNI_MISUSE | PERMISSION | BOUNDS | TAG | ABORT, free(elements));
}

CASE(releasingACriticalArrayThatIsNotHeld) {
  FAULTS(JNI_MISUSE, JNI(ReleasePrimitiveArrayCritical, INTS, opaque(calloc(4, 4)), 0));
}

CASE(usingAReleasedCriticalArray) {
  jintArray array = INTS;
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  FAULTS(REVOKED, *(volatile jint *)elements = 9);
}

/// The runtime knows nothing of an array that comes out of an array of objects.
static size_t criticalBytes(JNIEnv *env, jarray made) {
  jobjectArray box = JNI(NewObjectArray, 1, JNI(FindClass, "java/lang/Object"), made);
  jarray array = JNI(GetObjectArrayElement, box, 0);
  void *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  const size_t bytes = cheri_length_get(elements);
  JNI(ReleasePrimitiveArrayCritical, array, elements, JNI_ABORT);
  return bytes;
}

CASE(criticalArraysOfEveryTypeHaveExactBounds) {
  static const jsize kLengths[] = {0, 1, 3, 70000, 1200000};
  for (size_t i = 0; i < sizeof kLengths / sizeof *kLengths; i++) {
#define CHECK(Type, type, ...)                                                                     \
  EXPECT(criticalBytes(env, JNI(New##Type##Array, kLengths[i])) == kLengths[i] * sizeof(type));
    FOR_EACH_PRIMITIVE(CHECK)
#undef CHECK
  }
}

/// Has the JVM use its freed handles for other arrays, and then ends the pin of `INTS`.
static void releaseAfterReuse(JNIEnv *env, jobject subject, jfieldID ints, jfieldID large,
                              jint *elements) {
  for (int i = 0; i < 100; i++)
    JNI(GetObjectField, subject, large);
  elements[3] = 9;
  jintArray array = JNI(GetObjectField, subject, ints);
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  jint stored = 0;
  JNI(GetIntArrayRegion, array, 3, 1, &stored);
  EXPECT(stored == 9);
}

CASE(aCriticalArrayOutlivesItsLocalReference) {
  jfieldID ints = FIELD("ints", "[I");
  jfieldID large = FIELD("large", "[I");
  jintArray array = INTS;
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(DeleteLocalRef, array);
  releaseAfterReuse(env, subject, ints, large, elements);
}

CASE(aCriticalArrayOutlivesItsLocalFrame) {
  jfieldID ints = FIELD("ints", "[I");
  jfieldID large = FIELD("large", "[I");
  JNI(PushLocalFrame, 4);
  jint *elements = JNI(GetPrimitiveArrayCritical, JNI(GetObjectField, subject, ints), NULL);
  JNI(PopLocalFrame, NULL);
  JNI(PushLocalFrame, 4);
  releaseAfterReuse(env, subject, ints, large, elements);
}

CASE(aCriticalArrayOutlivesItsGlobalReference) {
  jfieldID ints = FIELD("ints", "[I");
  jfieldID large = FIELD("large", "[I");
  jintArray array = JNI(NewGlobalRef, INTS);
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(DeleteGlobalRef, array);
  JNI(NewGlobalRef, JNI(GetObjectField, subject, large));
  releaseAfterReuse(env, subject, ints, large, elements);
}

CASE(eachGetHasItsOwnCapability) {
  jintArray array = INTS;
  jint *first = JNI(GetPrimitiveArrayCritical, array, NULL);
  jint *second = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(ReleasePrimitiveArrayCritical, array, first, 0);
  EXPECT(second[3] == 4);
  FAULTS(REVOKED, *(volatile jint *)first = 9);
}

CASE(aReleasedCriticalArrayDoesNotReachTheNext) {
  jintArray scratch = JNI(NewIntArray, 4);
  jintArray array = INTS;
  jint *stale = JNI(GetPrimitiveArrayCritical, scratch, NULL);
  JNI(ReleasePrimitiveArrayCritical, scratch, stale, 0);
  JNI(GetPrimitiveArrayCritical, array, NULL);
  FAULTS(REVOKED | BOUNDS, *(volatile jint *)stale = 9);
}

// sqlite-jdbc does this.
CASE(aCriticalArrayIsReleasedByItsArray) {
  jintArray array = INTS;
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  jint stored = 0;
  elements[0] = 9;
  JNI(ReleasePrimitiveArrayCritical, array, &stored, 0);
  collect(env, subject);
  JNI(GetIntArrayRegion, array, 0, 1, &stored);
  EXPECT(stored == 9);
}

CASE(throwingInACriticalRegion) {
  jclass type = JNI(FindClass, "java/lang/IllegalStateException");
  JNI(GetPrimitiveArrayCritical, INTS, NULL);
  THROWS("java.lang.IllegalStateException", "while pinned");
  JNI(ThrowNew, type, "while pinned");
}

/// Collects while holding `elements`, which must then be the array still, or else be revoked.
static void useAcrossACollection(JNIEnv *env, jobject subject, jintArray array, jint *elements) {
  collect(env, subject);
  note("faults", "REVOKED", "arrays = copy");
  *(volatile jint *)elements += 1;
  note("passed", "", "");
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  jint stored = 0;
  JNI(GetIntArrayRegion, array, 0, 1, &stored);
  EXPECT(stored == 1);
}

CASE(collectingInACriticalRegionNeitherHangsNorReachesAMovedArray) {
  jintArray array = JNI(NewIntArray, 4);
  useAcrossACollection(env, subject, array, JNI(GetPrimitiveArrayCritical, array, NULL));
}

CASE(allocatingInACriticalRegionDoesNotHang) {
  JNI(GetPrimitiveArrayCritical, INTS, NULL);
  for (int i = 0; i < 150; ++i) {
    jobject garbage = JNI(NewByteArray, 4 << 20);
    EXPECT(garbage != NULL);
    JNI(DeleteLocalRef, garbage);
  }
}

CASE(deletingTheReferenceToACriticalArray) {
  jintArray array = JNI(NewIntArray, 4);
  jintArray other = JNI(NewLocalRef, array);
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(DeleteLocalRef, array);
  useAcrossACollection(env, subject, other, elements);
}

CASE(poppingTheFrameOfACriticalArray) {
  jintArray array = JNI(NewIntArray, 4);
  JNI(PushLocalFrame, 1);
  jint *elements = JNI(GetPrimitiveArrayCritical, JNI(NewLocalRef, array), NULL);
  JNI(PopLocalFrame, NULL);
  useAcrossACollection(env, subject, array, elements);
}

CASE_UNDER("arrays = copy", aCopiedCriticalArraySurvivesCallsIntoJava) {
  jintArray array = JNI(NewIntArray, 4);
  jboolean isCopy = JNI_FALSE;
  jint *elements = JNI(GetPrimitiveArrayCritical, array, &isCopy);
  collect(env, subject);
  elements[0] = 9;
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  jint stored = 0;
  JNI(GetIntArrayRegion, array, 0, 1, &stored);
  EXPECT(!isCopy && stored == 9);
}

// HotSpot gives the array itself, so an abort undoes nothing and a release overwrites nothing.
CASE(aCriticalArrayOfBooleansBehavesAsTheArrayItself) {
  jbooleanArray array = JNI(NewBooleanArray, 1000);
  jboolean *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  elements[0] = elements[999] = 2;
  JNI(SetBooleanArrayRegion, array, 1, 1, &(jboolean){JNI_TRUE});
  JNI(ReleasePrimitiveArrayCritical, array, elements, JNI_ABORT);
  jboolean stored[1000];
  JNI(GetBooleanArrayRegion, array, 0, 1000, stored);
  EXPECT(stored[0] == JNI_TRUE && stored[1] == JNI_TRUE && !stored[2] && stored[999] == JNI_TRUE);
}

CASE(criticalArraysAreLimitedInOneCall) {
  enum { kMost = 1024 };
  jintArray array = INTS;
  jint *held[kMost];
  for (int i = 0; i < kMost; ++i)
    EXPECT((held[i] = JNI(GetPrimitiveArrayCritical, array, NULL)) != NULL);
  EXPECT(JNI(GetPrimitiveArrayCritical, array, NULL) == NULL);
  for (int i = 0; i < kMost; ++i)
    JNI(ReleasePrimitiveArrayCritical, array, held[i], 0);
  EXPECT_EXCEPTION("java/lang/OutOfMemoryError");
  jint *again = JNI(GetPrimitiveArrayCritical, array, NULL);
  consume(again[0]);
  JNI(ReleasePrimitiveArrayCritical, array, again, 0);
}

CASE(aCommitIsEnoughToReleaseACriticalArray) {
  jintArray array = JNI(NewIntArray, 1);
  for (int i = 0; i < 3000; i++) {
    jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
    EXPECT(elements[0]++ == i);
    JNI(ReleasePrimitiveArrayCritical, array, elements, JNI_COMMIT);
  }
}

CASE_UNDER("arrays = pin", pinnedElementsAreTheArrayItself) {
  jintArray array = LARGE;
  jboolean isCopy = JNI_TRUE;
  jint *elements = JNI(GetIntArrayElements, array, &isCopy);
  elements[0] = 9;
  JNI(ReleaseIntArrayElements, array, elements, 0);
  jint stored = 0;
  JNI(GetIntArrayRegion, array, 0, 1, &stored);
  EXPECT(!isCopy && stored == 9);
}

static void storeAndUsePointer(void *javaMemory) {
  *(char *volatile *)javaMemory = opaque(malloc(8));
  FAULTS(TAG, **(volatile char *volatile *)opaque(javaMemory));
}

CASE(noTagInElements) { storeAndUsePointer(JNI(GetLongArrayElements, JNI(NewLongArray, 1), NULL)); }

CASE(noTagInLargeElements) {
  storeAndUsePointer(JNI(GetLongArrayElements, JNI(NewLongArray, kLarge), NULL));
}

CASE(noTagInACriticalArray) {
  storeAndUsePointer(JNI(GetPrimitiveArrayCritical, JNI(NewLongArray, 1), NULL));
}

CASE(noTagInABuffer) { storeAndUsePointer(JNI(GetDirectBufferAddress, MAKE("word buffer"))); }

CASE(noTagIsCopiedThroughABuffer) {
  void *buffer = JNI(GetDirectBufferAddress, MAKE("word buffer"));
  char **from = opaque(calloc(2, sizeof(char *)));
  char **to = opaque(calloc(2, sizeof(char *)));
  from[0] = opaque(malloc(8));
  memcpy(buffer, opaque(from), opaqueNumber(2 * sizeof(char *)));
  memcpy(opaque(to), buffer, opaqueNumber(2 * sizeof(char *)));
  FAULTS(TAG, *(volatile char *)to[0]);
}

CASE(theAddressOfAnArrayIsNoWayBack) {
  jintArray array = INTS;
  jfieldID field = FIELD("aLong", "J");
  jobject carrier = MAKE("derived");
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  JNI(SetLongField, carrier, field, (jlong)elements);
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  FAULTS(TAG | REVOKED, *(volatile jint *)JNI(GetLongField, carrier, field) = 9);
}
