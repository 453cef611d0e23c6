// Quicker ways that only HotSpot offers. Each is tested at start-up, and has a way through the JNI
// beside it, which is the one that a lax JVM takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "host/java_vm.h"

namespace cheri::jvm {

/// Filled in once by `initializeHotSpot`, and constant afterwards.
struct HotSpot {
  /// The function behind `System.identityHashCode`, or null.
  jint (*identityHash)(JNIEnv *, jobject);
  /// A `GetIntField` that needs no transition into the JVM, or null. Given `arrayLength`, it reads
  /// the length from an array's header.
  jint (*getIntField)(JNIEnv *, jobject, jfieldID);
  jfieldID arrayLength;
  /// Likewise a `GetLongField`, or null. With it, the two can read any array's elements.
  jlong (*getLongField)(JNIEnv *, jobject, jfieldID);

  /// Copies the bytes at `offset` in an array's elements, within which they must lie. False, with
  /// nothing read, unless they are whole words, and so few that this is quicker than a transition.
  [[gnu::always_inline]] bool readWords(JNIEnv *env, jobject array, size_t offset,
                                        std::span<std::byte> into) const {
    constexpr size_t kMostBytes = 40;
    // HotSpot's slow path keeps an offset in an `int`.
    constexpr size_t kFarthest = 1 << 20;
    if (into.size() > kMostBytes || offset > kFarthest || offset % sizeof(jlong) != 0 ||
        into.size() % sizeof(jint) != 0 || getLongField == nullptr)
      return false;
    for (; into.size() >= sizeof(jlong); offset += sizeof(jlong)) {
      const jlong word = getLongField(env, array, elementsAt(offset));
      std::memcpy(into.data(), &word, sizeof word);
      into = into.subspan(sizeof word);
    }
    if (!into.empty()) {
      const jint word = getIntField(env, array, elementsAt(offset));
      std::memcpy(into.data(), &word, sizeof word);
    }
    return true;
  }

private:
  /// The elements follow the length, and an ID holds its offset above two bits of its own.
  [[nodiscard]] jfieldID elementsAt(size_t offset) const {
    return reinterpret_cast<jfieldID>(reinterpret_cast<uintptr_t>(arrayLength) +
                                      ((sizeof(jsize) + offset) << 2));
  }
};

extern HotSpot hotSpot;

/// Comes after `initializeLaxJvm`.
void initializeHotSpot(JNIEnv *env);

} // namespace cheri::jvm
