// The native methods of jnitests.ElementsTest. They use the table directly, since the macro JNI
// keeps counts that would stop cheri-cc from proving anything.
#include "cases.h"

#define ELEMENTS(array, isCopy) (*env)->GetIntArrayElements(env, array, isCopy)
#define RELEASE(array, elements, mode) (*env)->ReleaseIntArrayElements(env, array, elements, mode)
#define LENGTH(array) (*env)->GetArrayLength(env, array)

HELPER jint sum(const jint *values, jsize count) {
  jint total = 0;
  for (jsize i = 0; i < count; i++)
    total += values[i];
  return total;
}

HELPER void increment(jint *values) { ++*values; }

HELPER void perform(JNIEnv *env, jobject task) {
  JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
      task);
}

NATIVE(jint, ElementsTest_sumInPlace, jintArray array) {
  jboolean isCopy = 2;
  jint *elements = ELEMENTS(array, &isCopy);
  if (elements == NULL)
    return -1;
  const jint total = sum(elements, LENGTH(array));
  RELEASE(array, elements, JNI_ABORT);
  return isCopy ? -total : total;
}

NATIVE(jint, ElementsTest_reverse, jintArray from, jintArray to, jint modeOfFrom) {
  jboolean isFromCopy = 2;
  jboolean isToCopy = 2;
  const jsize count = LENGTH(from);
  jint *source = ELEMENTS(from, &isFromCopy);
  jint *target = ELEMENTS(to, &isToCopy);
  for (jsize i = 0; i < count; i++)
    target[i] = source[count - 1 - i];
  RELEASE(to, target, 0);
  RELEASE(from, source, modeOfFrom);
  return isFromCopy + isToCopy;
}

NATIVE(void, ElementsTest_scribble, jintArray array, jint mode) {
  jint *elements = ELEMENTS(array, NULL);
  elements[0] = 7;
  RELEASE(array, elements, mode);
}

NATIVE(void, ElementsTest_scribbleInAHelperAndAbort, jintArray array) {
  jint *elements = ELEMENTS(array, NULL);
  increment(elements);
  RELEASE(array, elements, JNI_ABORT);
}

NATIVE(void, ElementsTest_scribbleThroughMemoryAndAbort, jintArray array) {
  static jint *kept[2];
  jint *elements = kept[LENGTH(array) % 2] = ELEMENTS(array, NULL);
  increment(kept[0]);
  RELEASE(array, elements, JNI_ABORT);
}

NATIVE(void, ElementsTest_scribbleAndLeak, jintArray array) { ELEMENTS(array, NULL)[0] = 7; }

NATIVE(void, ElementsTest_commitThenAbort, jintArray array) {
  jint *elements = ELEMENTS(array, NULL);
  elements[0] = 7;
  RELEASE(array, elements, JNI_COMMIT);
  elements[0] = 8;
  RELEASE(array, elements, JNI_ABORT);
}

NATIVE(void, ElementsTest_scribbleBefore, jintArray array, jobject task) {
  jint *elements = ELEMENTS(array, NULL);
  elements[0] = 7;
  perform(env, task);
  RELEASE(array, elements, 0);
}

NATIVE(jint, ElementsTest_readAfter, jintArray array, jobject task) {
  jint *elements = ELEMENTS(array, NULL);
  perform(env, task);
  const jint first = elements[0];
  RELEASE(array, elements, JNI_ABORT);
  return first;
}

NATIVE(jint, ElementsTest_readAt, jintArray array, jint index) {
  jint *elements = ELEMENTS(array, NULL);
  const jint value = elements[index];
  RELEASE(array, elements, JNI_ABORT);
  return value;
}

NATIVE(jint, ElementsTest_readAfterRelease, jintArray array) {
  jint *elements = ELEMENTS(array, NULL);
  RELEASE(array, elements, JNI_ABORT);
  return elements[0];
}

NATIVE(void, ElementsTest_releaseAsAnother, jintArray array, jintArray another) {
  jint *elements = ELEMENTS(array, NULL);
  elements[0] = 7;
  RELEASE(another, elements, 0);
}

NATIVE(void, ElementsTest_incrementSix, jintArray a, jintArray b, jintArray c, jintArray d,
       jintArray e, jintArray f) {
#define EACH(action) action(a) action(b) action(c) action(d) action(e) action(f)
#define TAKE(array) jint *array##Elements = ELEMENTS(array, NULL);
#define INCREMENT(array) ++*array##Elements;
#define GIVE_BACK(array) RELEASE(array, array##Elements, 0);
  EACH(TAKE)
  EACH(INCREMENT)
  EACH(GIVE_BACK)
}
