#include <jni.h>
#include <stdio.h>

// The bug: a long name does not fit.
JNIEXPORT jstring JNICALL Java_Greeter_greet(JNIEnv *env, jclass type, jstring name) {
  char greeting[32];
  const char *text = (*env)->GetStringUTFChars(env, name, NULL);
  sprintf(greeting, "Hello, %s!", text);
  (*env)->ReleaseStringUTFChars(env, name, text);
  return (*env)->NewStringUTF(env, greeting);
}
