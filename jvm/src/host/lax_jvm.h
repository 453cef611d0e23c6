// What HotSpot does for native code, and a lax JVM such as JamVM does not. These use only JNI 1.6,
// and are called only if `java.isLax`.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

/// Decides `java.isLax`. With `assumed`, any JVM is treated as lax, which lets HotSpot test this.
void initializeLaxJvm(JNIEnv *env, bool assumed);

/// A lax JVM takes back the room of a deleted local reference only with its frame. So code that can
/// run any number of times in one native call runs inside one of these. Elsewhere it does nothing.
class ScratchFrame {
public:
  explicit ScratchFrame(JNIEnv *env) {
    if (java.isLax) [[unlikely]]
      push(env);
  }
  ScratchFrame(const ScratchFrame &) = delete;
  ScratchFrame &operator=(const ScratchFrame &) = delete;
  ~ScratchFrame() {
    if (env_ != nullptr) [[unlikely]]
      env_->PopLocalFrame(nullptr);
  }

private:
  [[gnu::cold]] void push(JNIEnv *env) noexcept;

  JNIEnv *env_ = nullptr;
};

/// Whether the Java stack has room for a JNI function. A lax JVM crashes if a call from C finds
/// none.
bool hasJavaStack(JNIEnv *env);
/// Throws `StackOverflowError` well before that, so that it is what ends a recursion.
[[gnu::cold]] void requireJavaStack(JNIEnv *env);

/// As `SetObjectArrayElement`, with the check of the value's type.
void storeChecked(JNIEnv *env, jobjectArray array, jsize index, jobject value);
/// As `ThrowNew`, with the errors for a class that cannot be made in that way.
void throwChecked(JNIEnv *env, jclass type, const char *message);

/// An object that lives as long as a new direct buffer or any view of it does.
Local<> lifetimeOf(JNIEnv *env, jobject buffer);

} // namespace cheri::jvm
