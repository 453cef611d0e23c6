// The native half of InClass.java.
#include <jni.h>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <stdexcept>
#include <stdio.h>
#include <stdlib.h>
#include <system_error>

namespace {

int calls;

struct Loud {
  ~Loud() { printf("[unwound]"); }
};

class RobustMutex {
public:
  RobustMutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
  }
  void lock() {
    if (const int error = pthread_mutex_lock(&mutex_))
      throw std::system_error(error, std::generic_category());
  }
  void unlock() { pthread_mutex_unlock(&mutex_); }

private:
  pthread_mutex_t mutex_;
};

void abortIf(bool faults) {
  if (faults)
    abort();
}

template <typename Lock, auto... kHow> void under(bool faults) {
  static typename Lock::mutex_type mutex;
  const Lock lock(mutex, std::chrono::seconds(kHow)...);
  abortIf(faults);
}

void underOnce(bool faults) {
  static std::once_flag flag;
  std::call_once(flag, abortIf, faults);
}

constexpr void (*kLocks[])(bool) = {
    under<std::unique_lock<RobustMutex>>,
    under<std::unique_lock<std::shared_mutex>>,
    under<std::unique_lock<std::shared_timed_mutex>, 60>,
    under<std::unique_lock<std::timed_mutex>, 60>,
    under<std::unique_lock<std::recursive_timed_mutex>>,
    underOnce,
    under<std::shared_lock<std::shared_timed_mutex>, 60>,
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

JNIEXPORT void Java_InClass_faultInsidePrintf(JNIEnv *, jclass, jboolean underLock) {
  const char unterminated[] = {'x'};
  // Only a rare format, such as one with numbered arguments, is converted under the stream's lock.
  printf(underLock ? "%1$s%2$d" : "%s%d", unterminated, 0);
}

JNIEXPORT jboolean Java_InClass_tryRecursiveLock(JNIEnv *, jclass) {
  static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  return pthread_mutex_trylock(&mutex) == 0;
}

JNIEXPORT void Java_InClass_lockAfter(JNIEnv *env, jclass, jint lock, jboolean faults,
                                      jobject task) {
  if (task != nullptr)
    env->CallVoidMethod(task, env->GetMethodID(env->GetObjectClass(task), "run", "()V"));
  kLocks[lock](faults);
}

} // extern "C"
