// The native methods of the package app. Built both as a sandbox class and as a plain library.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static int count;
jobject kept;

JNIEXPORT jint JNICALL Java_app_Library_next(JNIEnv *env, jclass type) { return ++count; }
JNIEXPORT jint JNICALL Java_app_Annotated_next(JNIEnv *env, jclass type) { return ++count; }
JNIEXPORT jint JNICALL Java_app_Annotated_fresh(JNIEnv *env, jclass type) { return ++count; }
JNIEXPORT jint JNICALL Java_app_Prepared_next(JNIEnv *env, jclass type) { return ++count; }
JNIEXPORT jint JNICALL Java_app_Absent_next(JNIEnv *env, jclass type) { return ++count; }

JNIEXPORT jint JNICALL Java_app_Deployed_next(JNIEnv *env, jclass type) { return ++count; }

JNIEXPORT void JNICALL Java_app_Deployed_spin(JNIEnv *env, jclass type) {
  for (volatile unsigned turns = 0;; turns++) {
  }
}

JNIEXPORT void JNICALL Java_app_Library_keep(JNIEnv *env, jclass type) {
  kept = (*env)->NewGlobalRef(env, type);
}

JNIEXPORT jint JNICALL Java_app_Library_divide(JNIEnv *env, jclass type, jint divisor) {
  return 100 / divisor;
}

JNIEXPORT jstring JNICALL Java_app_Library_property(JNIEnv *env, jclass type, jstring name) {
  jclass system = (*env)->FindClass(env, "java/lang/System");
  jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty",
                                            "(Ljava/lang/String;)Ljava/lang/String;");
  return (*env)->CallStaticObjectMethod(env, system, get, name);
}

JNIEXPORT jboolean JNICALL Java_app_Library_finds(JNIEnv *env, jclass type) {
  return (*env)->FindClass(env, "Stranger") != NULL;
}

JNIEXPORT jint JNICALL Java_app_Library_connect(JNIEnv *env, jclass type, jint port) {
  const struct sockaddr_in loopback = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int stream = socket(AF_INET, SOCK_STREAM, 0);
  int error = connect(stream, (const struct sockaddr *)&loopback, sizeof loopback) < 0 ? errno : 0;
  close(stream);
  return error;
}

struct Attempt {
  const char *path;
  int error;
};

static void *attempt(void *argument) {
  struct Attempt *opening = argument;
  int file = open(opening->path, O_RDONLY);
  opening->error = file < 0 ? errno : close(file);
  return NULL;
}

JNIEXPORT jint JNICALL Java_app_Library_open(JNIEnv *env, jclass type, jstring path,
                                             jboolean onThread) {
  struct Attempt opening = {(*env)->GetStringUTFChars(env, path, NULL), -1};
  pthread_t thread;
  if (!onThread) {
    attempt(&opening);
  } else if (pthread_create(&thread, NULL, attempt, &opening) == 0) {
    pthread_join(thread, NULL);
  }
  (*env)->ReleaseStringUTFChars(env, path, opening.path);
  return opening.error;
}
