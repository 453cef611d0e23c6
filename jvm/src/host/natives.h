// Registers C++ functions as the static native methods of the runtime's own Java classes.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

/// A static native method that turns C++ exceptions into Java's.
template <auto kFunction> struct Guarded;
template <typename Result, typename... Parameters, Result (*kFunction)(JNIEnv *, Parameters...)>
struct Guarded<kFunction> {
  static Result call(JNIEnv *env, jclass /*type*/, Parameters... parameters) noexcept {
    try {
      return kFunction(env, parameters...);
    } catch (...) {
      translateException(env);
      return Result();
    }
  }
};

template <auto kFunction> JNINativeMethod native(const char *name, const char *signature) {
  return {const_cast<char *>(name), const_cast<char *>(signature),
          reinterpret_cast<void *>(Guarded<kFunction>::call)};
}

} // namespace cheri::jvm
