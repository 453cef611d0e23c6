// Short cuts that only HotSpot offers. Each is tested at start-up, and has a way through the JNI
// beside it, which is the one that a lax JVM takes.
#pragma once

#include <array>
#include <cstring>

#include "host/java_vm.h"

namespace cheri::jvm {

/// Filled in once by `initializeHotSpot`, and constant afterwards.
struct HotSpot {
  /// The function behind `System.identityHashCode`, or null.
  jint (*identityHash)(JNIEnv *, jobject);
  /// How far before its elements an array keeps its length, by the size of an element. All are zero
  /// if that is not known.
  std::array<uint8_t, sizeof(jlong) + 1> lengthOffsets;

  [[nodiscard]] bool knowsLengths() const { return lengthOffsets[1] != 0; }
  /// Only while the array is pinned can its header be read without the collector moving it.
  [[nodiscard]] jsize lengthOfPinned(const std::byte *elements, size_t elementSize) const {
    jsize length = 0;
    std::memcpy(&length, elements - lengthOffsets[elementSize], sizeof length);
    return length;
  }
};

extern HotSpot hotSpot;

/// Comes after `initializeLaxJvm`.
void initializeHotSpot(JNIEnv *env);

} // namespace cheri::jvm
