// Linked into each sandbox class, outside the sandbox, so that System.load of the class hands it to
// the runtime. The sandboxed JNI_OnLoad is another symbol, which only the runtime can call.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>

static jint refuse(JNIEnv *env, const char *message) {
  (*env)->ExceptionClear(env);
  jclass error = (*env)->FindClass(env, "java/lang/UnsatisfiedLinkError");
  if (error != NULL)
    (*env)->ThrowNew(env, error, message);
  return JNI_ERR;
}

/// A file name is bytes, which `NewStringUTF` would misread. Null, with an exception, on failure.
static jstring newPath(JNIEnv *env, const char *path) {
  const jsize length = (jsize)__builtin_strlen(path);
  jclass string = (*env)->FindClass(env, "java/lang/String");
  if (string == NULL)
    return NULL;
  jmethodID decode = (*env)->GetMethodID(env, string, "<init>", "([BLjava/lang/String;)V");
  jbyteArray bytes = decode == NULL ? NULL : (*env)->NewByteArray(env, length);
  jstring charset = bytes == NULL ? NULL : (*env)->NewStringUTF(env, "UTF-8");
  if (charset == NULL)
    return NULL;
  (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte *)path);
  return (*env)->ExceptionCheck(env) ? NULL
                                     : (*env)->NewObject(env, string, decode, bytes, charset);
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
  (void)reserved;
  JNIEnv *env = NULL;
  if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK)
    return JNI_ERR;
  Dl_info self;
  if (dladdr((void *)refuse, &self) == 0)
    return refuse(env, "a sandbox class could not find its own file");

  jclass runtime = (*env)->FindClass(env, "cherijni/NativeRuntime");
  jmethodID onLoad =
      runtime == NULL ? NULL
                      : (*env)->GetStaticMethodID(env, runtime, "onLoad", "(Ljava/lang/String;)V");
  if (onLoad == NULL)
    return refuse(env,
                  "this library is a CHERI JNI sandbox class: add cheri-jni.jar to the class path");
  jstring path = newPath(env, self.dli_fname);
  if (path != NULL)
    (*env)->CallStaticVoidMethod(env, runtime, onLoad, path);
  return (*env)->ExceptionCheck(env) ? JNI_ERR : JNI_VERSION_1_6;
}
