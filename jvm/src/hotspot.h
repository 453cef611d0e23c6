// Calls into the JVM that can be saved on HotSpot. Any other JVM is asked through the JNI alone.
#pragma once

#include <jni.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kind.h"

namespace cheri::jvm {

/// Filled in once by `NativeRuntime.initialize`, and constant afterwards.
struct HotSpot {
  /// `env` has no exception pending. `isChecking` says that the JVM runs under `-Xcheck:jni`.
  void detect(JNIEnv *env, bool isChecking);

  /// Whether `lengthOfPinned` can be used.
  [[nodiscard]] bool showsLength(Kind kind) const { return distance(kind) != 0; }
  /// Reads the length from the header of a pinned array.
  [[nodiscard]] jsize lengthOfPinned(const void *elements, Kind kind) const {
    return readBefore(elements, distance(kind));
  }

  /// Whether a JNI function that throws always returns zero.
  bool throwsWithZero = false;
  /// The native code of `System.identityHashCode`, or null.
  jint (*identityHash)(JNIEnv *, jobject) = nullptr;

private:
  static jsize readBefore(const void *elements, size_t distance) {
    jsize value = 0;
    std::memcpy(&value, static_cast<const std::byte *>(elements) - distance, sizeof value);
    return value;
  }
  template <typename T> static uint8_t measureDistance(JNIEnv *env);
  [[nodiscard]] size_t distance(Kind kind) const { return distances_[static_cast<size_t>(kind)]; }

  /// From an array's length to its first element, or zero if that is unknown.
  std::array<uint8_t, kKindNames.size()> distances_{};
};

extern HotSpot hotSpot;

} // namespace cheri::jvm
