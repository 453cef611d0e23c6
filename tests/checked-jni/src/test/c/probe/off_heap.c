// The native methods of jnitests.OffHeapTest, which get their memory as plain addresses.
#include "cases.h"

#include <cheriintrin.h>
#include <string.h>

NATIVE(void, OffHeapTest_fill, jlong address, jint size, jbyte value) {
  memset((void *)address, value, size);
}

NATIVE(jlong, OffHeapTest_lengthAt, jlong address) {
  return (jlong)cheri_length_get((char *)address);
}

static jint *volatile keptBlock;

NATIVE(void, OffHeapTest_keep, jlong address) { keptBlock = (jint *)address; }
NATIVE(jint, OffHeapTest_incrementKept) { return ++*keptBlock; }

NATIVE(jobject, OffHeapTest_wrap, jlong address, jint size) {
  return JNI(NewDirectByteBuffer, (void *)address, size);
}
