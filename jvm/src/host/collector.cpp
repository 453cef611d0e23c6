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

jlong freeHeapBytes(JNIEnv *env) {
  const Local<jclass> type(env, env->FindClass("java/lang/Runtime"));
  jmethodID getRuntime = env->GetStaticMethodID(type.get(), "getRuntime", "()Ljava/lang/Runtime;");
  jmethodID freeMemory = env->GetMethodID(type.get(), "freeMemory", "()J");
  const Local<> runtime(env, env->CallStaticObjectMethod(type.get(), getRuntime));
  const jlong bytes = env->CallLongMethod(runtime.get(), freeMemory);
  propagate(env);
  return bytes;
}

} // namespace

void provokeCollection(JNIEnv *env) {
  if (java.isLax)
    return;
  // Larger arrays could go straight to the old generation.
  constexpr jsize kGarbage = 64 << 10;
  const Global canary = Global::weak(env, Local<>(env, env->NewByteArray(0)).get());
  for (jlong left = freeHeapBytes(env); left > 0 && !canary.isCollected(env); left -= kGarbage)
    const Local<> garbage(env, env->NewByteArray(kGarbage));
  reap(env);
  awaitOtherReaps();
}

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
  // Under `-XX:+DisableExplicitGC`, Shenandoah ignores JVMTI too.
  provokeCollection(env);
}

} // namespace cheri::jvm
