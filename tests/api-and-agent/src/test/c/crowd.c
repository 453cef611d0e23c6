// A plain library, whose only job is to run Java while the JDK holds its lock on libraries.
#include <jni.h>

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
  JNIEnv *env = NULL;
  (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
  jclass crowd = (*env)->FindClass(env, "app/Crowd");
  (*env)->CallStaticVoidMethod(env, crowd, (*env)->GetStaticMethodID(env, crowd, "onLoad", "()V"));
  return JNI_VERSION_1_6;
}
