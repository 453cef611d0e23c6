#include <jni.h>

#include "adler.h"

// The bug: it believes the length that it is given.
JNIEXPORT jint JNICALL Java_example_Checksum_adler(JNIEnv *env, jclass type, jbyteArray array,
                                                   jint length) {
  jbyte *bytes = (*env)->GetByteArrayElements(env, array, NULL);
  uint32_t sum = adler((const uint8_t *)bytes, (size_t)length);
  (*env)->ReleaseByteArrayElements(env, array, bytes, JNI_ABORT);
  return (jint)sum;
}
