#include <jni.h>

/// Trusts its caller's length, as the paper's example does.
JNIEXPORT jint JNICALL Java_cherijni_sum_Sum_sumArray(JNIEnv *env, jclass type, jintArray array,
                                                      jint length) {
  (void)type;
  jint *values = (*env)->GetIntArrayElements(env, array, NULL);
  if (!values)
    return 0;
  unsigned sum = 0;
  for (jint i = 0; i < length; i++)
    sum += values[i];
  (*env)->ReleaseIntArrayElements(env, array, values, JNI_ABORT);
  return (jint)sum;
}
