#include "multiply.h"

#include <jni.h>

JNIEXPORT void JNICALL Java_cherijni_matrix_Matrix_multiply(JNIEnv *env, jclass type,
                                                            jintArray left, jintArray right,
                                                            jintArray product, jint size) {
  (void)type;
  unsigned *a = (*env)->GetPrimitiveArrayCritical(env, left, NULL);
  unsigned *b = a ? (*env)->GetPrimitiveArrayCritical(env, right, NULL) : NULL;
  unsigned *c = b ? (*env)->GetPrimitiveArrayCritical(env, product, NULL) : NULL;
  if (c) {
    multiply(a, b, c, size);
    (*env)->ReleasePrimitiveArrayCritical(env, product, c, 0);
  }
  if (b)
    (*env)->ReleasePrimitiveArrayCritical(env, right, b, JNI_ABORT);
  if (a)
    (*env)->ReleasePrimitiveArrayCritical(env, left, a, JNI_ABORT);
}
