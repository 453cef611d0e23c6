#include "host/collector.h"

#include <chrono>
#include <thread>

#include "host/reaper.h"

namespace cheri::jvm {
namespace {

// From the JVMTI specification, whose functions count from one.
constexpr jint kJvmtiVersion = 0x30010000;
constexpr size_t kForceGarbageCollection = 108 - 1;
using JvmtiFunction = int (*)(void *jvmti);

/// JVMTI ignores `-XX:+DisableExplicitGC`. It is asked for only now, since its mere presence slows
/// virtual threads.
void forceCollection() {
  static void *const jvmti = [] {
    void *found = nullptr;
    return java.vm->GetEnv(&found, kJvmtiVersion) == JNI_OK ? found : nullptr;
  }();
  if (jvmti != nullptr)
    (*static_cast<const JvmtiFunction **>(jvmti))[kForceGarbageCollection](jvmti);
}

template <typename Request> bool collectsBy(JNIEnv *env, const Request &request) {
  const Global canary = Global::weak(env, Local<>(env, env->NewByteArray(0)).get());
  request();
  propagate(env);
  if (!canary.isCollected(env))
    return false;
  reap(env);
  awaitOtherReaps();
  return true;
}

} // namespace

bool suggestCollection(JNIEnv *env) {
  return collectsBy(env, [&] { env->CallStaticVoidMethod(java.system, java.gc); });
}

void collectGarbage(JNIEnv *env) {
  // GNU Classpath's buffers have finalizers, so the first collection only starts on them.
  constexpr std::chrono::milliseconds kTimeToFinalize{10};
  if (java.isLax && suggestCollection(env))
    std::this_thread::sleep_for(kTimeToFinalize);
  // Some collectors skip a collection while any thread is in a critical region.
  constexpr int kAttempts = 20;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (suggestCollection(env) || collectsBy(env, forceCollection))
      return;
    std::this_thread::sleep_for(std::chrono::milliseconds(attempt));
  }
}

} // namespace cheri::jvm
