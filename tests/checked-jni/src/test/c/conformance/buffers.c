#include "cases.h"

#include <string.h>

static jbyte byteAt(JNIEnv *env, jobject buffer, jint index) {
  const jbyte got =
      JNI(CallByteMethod, buffer, METHOD_OF("java/nio/ByteBuffer", "get", "(I)B"), index);
  EXPECT_NO_EXCEPTION();
  return got;
}

// Subject.direct holds the bytes 0 to 15.
CASE(aDirectBufferIsSharedWithJava) {
  jobject buffer = GET("direct", "Ljava/nio/ByteBuffer;");
  jbyte *bytes = (jbyte *)JNI(GetDirectBufferAddress, buffer);
  EXPECT(JNI(GetDirectBufferCapacity, buffer) == 16);
  EXPECT(bytes[0] == 0 && bytes[15] == 15);
  bytes[15] = 99;
  EXPECT(byteAt(env, buffer, 15) == 99);
  EXPECT(JNI(GetDirectBufferAddress, buffer) == bytes);
}

CASE(aSliceStartsInsideItsParent) {
  const jbyte *whole = (jbyte *)JNI(GetDirectBufferAddress, GET("direct", "Ljava/nio/ByteBuffer;"));
  jobject slice = MAKE("slice");
  const jbyte *part = (jbyte *)JNI(GetDirectBufferAddress, slice);
  EXPECT(part == whole + 4 && part[3] == 7);
  EXPECT(JNI(GetDirectBufferCapacity, slice) == 4);
}

CASE(aReadOnlyBufferCanBeRead) {
  EXPECT(((jbyte *)JNI(GetDirectBufferAddress, MAKE("read-only")))[15] == 15);
}

CASE(theCapacityOfAViewCountsElements) {
  jobject view = MAKE("int view");
  EXPECT(JNI(GetDirectBufferCapacity, view) == 4);
  EXPECT(((jbyte *)JNI(GetDirectBufferAddress, view))[15] == 15);
}

CASE(otherObjectsHaveNoAddress) {
  jobject heap = MAKE("heap buffer");
  EXPECT(JNI(GetDirectBufferAddress, heap) == NULL);
  EXPECT(JNI(GetDirectBufferCapacity, heap) == -1);
  EXPECT(JNI(GetDirectBufferAddress, subject) == NULL);
  EXPECT(JNI(GetDirectBufferCapacity, subject) == -1);
}

CASE(aNewBufferSharesNativeMemory) {
  static jbyte memory[8];
  jobject buffer = JNI(NewDirectByteBuffer, memory + 2, 4);
  EXPECT_NO_EXCEPTION();
  memory[5] = 42;
  EXPECT(byteAt(env, buffer, 3) == 42);
  EXPECT(JNI(GetDirectBufferCapacity, buffer) == 4);
  jbyte *again = (jbyte *)JNI(GetDirectBufferAddress, buffer);
  EXPECT(again == memory + 2 && again[3] == 42);
}

CASE(aNewBufferCanShowAConstant) {
  const char *text = "constant";
  jobject buffer = JNI(NewDirectByteBuffer, (void *)text, (jlong)strlen(text));
  EXPECT_NO_EXCEPTION();
  EXPECT(byteAt(env, buffer, 7) == 't');
}
