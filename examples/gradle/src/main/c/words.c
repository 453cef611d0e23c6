#include <ctype.h>
#include <jni.h>

// The bug: it expects a zero at the end of the text.
JNIEXPORT jint JNICALL Java_example_Words_count(JNIEnv *env, jclass type, jbyteArray array) {
  jbyte *text = (*env)->GetByteArrayElements(env, array, NULL);
  jint words = 0;
  for (int i = 0; text[i] != 0; i++)
    words += isalpha((unsigned char)text[i]) && (i == 0 || text[i - 1] == ' ');
  (*env)->ReleaseByteArrayElements(env, array, text, JNI_ABORT);
  return words;
}
