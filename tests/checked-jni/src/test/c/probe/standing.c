// What one of many calls in a row may leave behind for the next.
#include "cases.h"

#include <fenv.h>
#include <stdlib.h>

/// As StandingCallTest.Step.
typedef enum {
  kCount,
  kKeepReference,
  kUseReference,
  kKeepPin,
  kUsePin,
  kReadPastEnd,
  kHasException,
  kMakeReferences,
  kRoundUp,
  kRoundsUp,
  kNest,
  kAbort,
} Step;

static int counter;
static jarray volatile keptReference;
static jint *volatile keptPin;

NATIVE(jint, StandingCallTest_00024Natives_step, jint step, jintArray array) {
  jint element = 0;
  switch ((Step)step) {
  case kCount:
    return ++counter;
  case kKeepReference:
    keptReference = array;
    return 0;
  case kUseReference:
    return JNI(GetArrayLength, keptReference);
  case kKeepPin:
    keptPin = JNI(GetPrimitiveArrayCritical, array, NULL);
    return ++*keptPin;
  case kUsePin:
    return *keptPin;
  case kReadPastEnd:
    JNI(GetIntArrayRegion, array, JNI(GetArrayLength, array), 1, &element);
    return 0;
  case kHasException:
    return JNI(ExceptionCheck);
  case kMakeReferences:
    return JNI(NewLocalRef, array) != NULL && JNI(NewLocalRef, array) != NULL;
  case kRoundUp:
    fesetround(FE_UPWARD);
    return JNI(GetArrayLength, array) == 1 && fegetround() == FE_UPWARD;
  case kRoundsUp:
    return fegetround() == FE_UPWARD;
  case kNest:
    element = JNI(CallStaticIntMethod, self, JNI(GetStaticMethodID, self, "count", "()I"));
    return element + JNI(GetArrayLength, array);
  case kAbort:
    break;
  }
  abort();
}

NATIVE(jbyte, StandingCallTest_00024Natives_echoByte, jbyte value) { return value; }
NATIVE(jboolean, StandingCallTest_00024Natives_isOdd, jint value) {
  return (jboolean)(value % 2 * 2);
}
NATIVE(jlong, StandingCallTest_00024Natives_echoLong, jlong value) { return value; }
NATIVE(jobject, StandingCallTest_00024Natives_either, jobject first, jobject second) {
  return first != NULL ? first : second;
}
NATIVE(jdouble, StandingCallTest_00024Natives_sum, jshort a, jdouble b, jintArray c, jlong d,
       jfloat e, jchar f) {
  return a + b + JNI(GetArrayLength, c) + (jdouble)d + e + f;
}
NATIVE(jint, StandingCallTest_00024Natives_read, const jint *handle) { return *handle; }
NATIVE(jlong, StandingCallTest_00024Natives_open) { return (jlong)calloc(1, sizeof(jint)); }
