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
  /// Whether the collector may move an object and leave a thread's handles as they were, until
  /// that thread next enters the JVM. ZGC does. See `readSteadily`.
  bool handlesMayLag;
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

/// Repeats `read` until the handle has the same contents before it as after a transition.
template <typename Read>
[[gnu::noinline]] auto readUntilSteady(JNIEnv *env, jobject object, Read read) {
  // A handle is the address of a slot, with its kind in the low bits.
  const auto *slot = reinterpret_cast<const volatile uintptr_t *>(
      reinterpret_cast<uintptr_t>(object) & ~uintptr_t{3});
  while (true) {
    const uintptr_t before = *slot;
    const auto value = read();
    env->IsSameObject(object, nullptr);
    if (*slot == before)
      return value;
  }
}

/// Every read of a primitive instance field goes through this. HotSpot's generated accessors never
/// enter the JVM, so through a handle that lags they would give the bytes of some other object.
template <typename Read>
[[gnu::always_inline]] inline auto readSteadily(JNIEnv *env, jobject object, Read read) {
  if (hotSpot.handlesMayLag && object != nullptr) [[unlikely]]
    return readUntilSteady(env, object, read);
  return read();
}

// The JNI reads these from fields too.
inline void *directAddressOf(JNIEnv *env, jobject buffer) {
  return readSteadily(env, buffer, [=] { return env->GetDirectBufferAddress(buffer); });
}
inline jlong directCapacityOf(JNIEnv *env, jobject buffer) {
  return readSteadily(env, buffer, [=] { return env->GetDirectBufferCapacity(buffer); });
}

} // namespace cheri::jvm
