// The native methods of cherijni.demo.Checksum: zlib's CRC-32, behind a handle, with one bug.
#include <jni.h>
#include <stdlib.h>
#include <zlib.h>

JNIEXPORT jlong JNICALL Java_cherijni_demo_Checksum_open(JNIEnv *env, jclass type) {
  (void)env, (void)type;
  return (jlong)calloc(1, sizeof(uLong));
}

/// The bug: it trusts `length`.
JNIEXPORT jlong JNICALL Java_cherijni_demo_Checksum_update(JNIEnv *env, jclass type, jlong handle,
                                                           jbyteArray data, jint length) {
  (void)type;
  uLong *sum = (uLong *)handle;
  Bytef *bytes = (*env)->GetPrimitiveArrayCritical(env, data, NULL);
  *sum = crc32(*sum, bytes, length);
  (*env)->ReleasePrimitiveArrayCritical(env, data, bytes, JNI_ABORT);
  return (jlong)*sum;
}
