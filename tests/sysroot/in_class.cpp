// The native half of InClass.java.
#include <jni.h>
#include <pthread.h>
#include <stdexcept>
#include <stdio.h>
#include <stdlib.h>

namespace {

int calls;

struct Loud {
  ~Loud() { printf("[unwound]"); }
};

} // namespace

extern "C" {

JNIEXPORT void Java_InClass_printWithoutNewline(JNIEnv *, jclass) { printf("[printed %d]", 1); }

JNIEXPORT jint Java_InClass_countCalls(JNIEnv *, jclass) { return ++calls; }

JNIEXPORT void Java_InClass_throwOut(JNIEnv *, jclass) {
  const Loud loud;
  throw std::runtime_error("boom");
}

JNIEXPORT void Java_InClass_exit(JNIEnv *, jclass) {
  atexit([] { printf("[atexit]"); });
  exit(3);
}

JNIEXPORT void Java_InClass_exitThread(JNIEnv *, jclass) { pthread_exit(nullptr); }

JNIEXPORT void Java_InClass_faultInsidePrintf(JNIEnv *, jclass) {
  const char unterminated[] = {'x'};
  printf("%s%d", unterminated, 0);
}

JNIEXPORT jboolean Java_InClass_tryRecursiveLock(JNIEnv *, jclass) {
  static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  return pthread_mutex_trylock(&mutex) == 0;
}

} // extern "C"
