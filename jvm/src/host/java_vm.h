// The host JVM: ownership of its references, and the classes and methods that the runtime uses.
#pragma once

#include <jni.h>

#include <string>
#include <string_view>
#include <utility>

namespace cheri::jvm {

/// Unwinds host code while a Java exception is pending in the JVM.
struct Thrown {};

inline void propagate(JNIEnv *env) {
  if (env->ExceptionCheck())
    throw Thrown{};
}

/// Throws a new instance of a JDK class. `message` is UTF-8.
[[noreturn]] void throwJava(JNIEnv *env, const char *type, std::string_view message);
[[noreturn]] void throwOutOfMemory(JNIEnv *env, std::string_view message);
/// In a catch block: leaves what was caught pending as a Java exception.
[[gnu::cold]] void translateException(JNIEnv *env) noexcept;

/// Owns one of the host's local references.
template <typename T = jobject> class Local {
public:
  /// Takes the result of a JNI function that may have thrown.
  Local(JNIEnv *env, jobject result) : env_(env), handle_(static_cast<T>(result)) {
    propagate(env);
  }
  Local(Local &&other) noexcept : env_(other.env_), handle_(other.release()) {}
  Local &operator=(Local &&) = delete;
  ~Local() {
    if (handle_ != nullptr)
      env_->DeleteLocalRef(handle_);
  }

  [[nodiscard]] T get() const { return handle_; }
  T release() { return std::exchange(handle_, nullptr); }

private:
  JNIEnv *env_;
  T handle_;
};

/// Owns one of the host's global references. Any thread may destroy it.
class Global {
public:
  Global() = default;
  static Global strong(JNIEnv *env, jobject object) { return {env->NewGlobalRef(object), false}; }
  static Global weak(JNIEnv *env, jobject object) { return {env->NewWeakGlobalRef(object), true}; }
  Global(Global &&other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)), weak_(other.weak_) {}
  Global &operator=(Global &&other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(weak_, other.weak_);
    return *this;
  }
  ~Global() {
    if (handle_ != nullptr) [[unlikely]]
      destroy();
  }

  [[nodiscard]] jobject get() const { return handle_; }
  explicit operator bool() const { return handle_ != nullptr; }
  [[nodiscard]] bool isCollected(JNIEnv *env) const { return env->IsSameObject(handle_, nullptr); }

private:
  Global(jobject handle, bool weak) : handle_(handle), weak_(weak) {}
  [[gnu::noinline]] void destroy();

  jobject handle_ = nullptr;
  bool weak_ = false;
};

/// The current thread's `JNIEnv`. If the thread has none, it is a daemon while this exists.
class ScopedEnv {
public:
  ScopedEnv();
  ~ScopedEnv();
  ScopedEnv(const ScopedEnv &) = delete;
  ScopedEnv &operator=(const ScopedEnv &) = delete;

  /// Null if the JVM is gone or has no room for the thread.
  [[nodiscard]] JNIEnv *get() const { return env_; }

private:
  JNIEnv *env_ = nullptr;
  bool attached_ = false;
};

/// How the JVM gives access to the memory of an array.
enum class Pinning : uint8_t {
  StopsCollector, ///< Nothing may allocate or wait while an array is pinned.
  SingleObject,
  Copies, ///< It copies while saying that it does not, as under `-Xcheck:jni`.
};

/// Filled in once by `NativeRuntime.initialize`, and constant afterwards.
struct Java {
  JavaVM *vm;
  jint version;
  Pinning pinning;
  /// Whether it leaves to native code what lax_jvm.h does.
  bool isLax;

  /// The methods of `NativeRuntime.Jvm`, and their receiver.
  struct {
    jobject object;
    jmethodID watch, wakeRevoker, elementSize, awaitMonitor, closeHook;
  } jvm;
  /// The methods of `NativeRuntime.Callbacks`.
  struct {
    jmethodID loader, findClass, lookUp, admitReflected, mayStore, denyStore, checkVirtual,
        checkNonvirtual, checkAllocate, checkDefine, registerNative, unregisterNatives, fault, warn,
        denied, securityContext, checkPermission, threadFaulted, isInitialising, keepArguments,
        copyArguments, runRestartActions;
  } callbacks;
  struct {
    jmethodID className, isPrimitive, classLoader, classModifiers;
  } reflection;
  /// The methods of `Declaration`.
  struct {
    jmethodID declaringClass, modifiers, name, signature, types;
  } declaration;
  /// The static field that holds the security manager. Both are null in a JVM that has none.
  struct {
    jclass holder;
    jfieldID field;
  } securityManager;

  jclass object, system, array, refusal;
  /// `CharBuffer` has every supertype that any buffer has.
  jclass buffer, charBuffer;
  jmethodID identityHashCode, gc, newArray, getMessage, asReadOnlyBuffer;
};

extern Java java;

void initializeJava(JNIEnv *env, jobject jvm, bool pinsSingleObjects);

/// Whether this is a version of the JNI that both the JVM and the runtime have.
bool isJniVersion(jint version);

/// A class that is never unloaded, or null with nothing thrown if this JVM does not have it.
jclass findOptionalClass(JNIEnv *env, const char *name);
jclass findPermanentClass(JNIEnv *env, const char *name);
/// Gives the result of a look-up that is allowed to fail.
template <typename Id> Id orNull(JNIEnv *env, Id id) {
  env->ExceptionClear();
  return id;
}

/// `text` is UTF-8 or modified UTF-8, and may be malformed.
Local<jstring> newString(JNIEnv *env, std::string_view text);
std::string toUtf8(JNIEnv *env, jstring string);

jint identityHash(JNIEnv *env, jobject object);
std::string className(JNIEnv *env, jclass type);

} // namespace cheri::jvm
