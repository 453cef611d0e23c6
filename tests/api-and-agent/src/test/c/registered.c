// A library that has no Java_ names, and registers its method itself.
#include <jni.h>

static jint next(JNIEnv *env, jclass type) { return 42; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
  JNIEnv *env = NULL;
  (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
  JNINativeMethod method = {"next", "()I", (void *)next};
  (*env)->RegisterNatives(env, (*env)->FindClass(env, "app/Library"), &method, 1);
  return JNI_VERSION_1_6;
}
