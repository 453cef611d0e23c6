// Reads of one object, again and again, with no other JNI call between them.
#include "cases.h"

#include <time.h>

static long milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/// Returns `expected`, or the first result that differs from it.
NATIVE(jlong, MovingObjectsTest_00024Natives_keepReading, jint what, jobject holder,
       jlongArray array, jlong expected) {
  jfieldID field = JNI(GetFieldID, JNI(GetObjectClass, holder), "value", "J");
  jlong found = expected;
  for (const long end = milliseconds() + 150; found == expected && milliseconds() < end;) {
    for (int round = 0; round < 1000 && found == expected; round++) {
      if (what == 0)
        found = JNI(GetLongField, holder, field);
      else if (what == 1)
        found = JNI(GetArrayLength, array);
      else
        JNI(GetLongArrayRegion, array, 0, 1, &found);
    }
  }
  return found;
}
