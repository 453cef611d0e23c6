// The native methods of cherijni.jars.JitProcessTest.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <jni.h>
#include <pcre2.h>

JNIEXPORT jlong JNICALL Java_cherijni_jars_JitProcessTest_compile(JNIEnv *env, jclass type,
                                                                  jstring pattern) {
  (void)type;
  const char *text = (*env)->GetStringUTFChars(env, pattern, NULL);
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code *code =
      pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &error, &place, NULL);
  (*env)->ReleaseStringUTFChars(env, pattern, text);
  return pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0 ? (jlong)code : 0;
}

JNIEXPORT jint JNICALL Java_cherijni_jars_JitProcessTest_find(JNIEnv *env, jclass type,
                                                              jlong pattern, jbyteArray text,
                                                              jint length) {
  (void)type;
  pcre2_match_data *match = pcre2_match_data_create(1, NULL);
  void *bytes = (*env)->GetPrimitiveArrayCritical(env, text, NULL);
  // It has no interpreter to fall back on.
  const int status = pcre2_jit_match((pcre2_code *)pattern, bytes, length, 0, 0, match, NULL);
  (*env)->ReleasePrimitiveArrayCritical(env, text, bytes, JNI_ABORT);
  const jint start = status > 0 ? (jint)*pcre2_get_ovector_pointer(match) : -1;
  pcre2_match_data_free(match);
  return start;
}
