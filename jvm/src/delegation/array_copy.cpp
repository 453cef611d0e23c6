#include "delegation/array_copy.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace cheri::jvm {

void readRegion(JNIEnv *env, jobject array, Kind kind, jsize start, std::span<std::byte> into) {
  withPrimitive(kind, [&]<typename T>() {
    (env->*Arrays<T>::kGetRegion)(static_cast<Arrays<T>::Handle>(array), start,
                                  static_cast<jsize>(into.size() / sizeof(T)),
                                  reinterpret_cast<T *>(into.data()));
  });
}

void writeRegion(JNIEnv *env, Thread &thread, jobject array, Kind kind, jsize start,
                 std::span<const std::byte> from) {
  std::vector<std::byte> booleans;
  if (kind == Kind::Boolean) {
    booleans.assign(from.begin(), from.end());
    for (std::byte &value : booleans)
      value = std::byte{value != std::byte{0}};
    from = booleans;
  } else if (kind == Kind::Long) {
    exposeLongs(thread, from);
  }
  withPrimitive(kind, [&]<typename T>() {
    (env->*Arrays<T>::kSetRegion)(static_cast<Arrays<T>::Handle>(array), start,
                                  static_cast<jsize>(from.size() / sizeof(T)),
                                  reinterpret_cast<const T *>(from.data()));
  });
}

void exposeLongs(Thread &thread, std::span<const std::byte> longs) {
  // A long array is bulk data, unless missing a handle in it could cost a global reference.
  constexpr size_t kMostHandles = 1024;
  if (longs.size() > kMostHandles * sizeof(jlong) &&
      Instance::of(thread.sandbox()).globalReferences.load(std::memory_order_relaxed) == 0)
    return;
  for (size_t offset = 0; offset < longs.size(); offset += sizeof(jlong)) {
    uint64_t value = 0;
    std::memcpy(&value, &longs[offset], sizeof value);
    thread.expose(integer(value));
  }
}

StandIn::StandIn(JNIEnv *env, Thread &thread, jobject array, ArrayShape shape)
    : kind_(shape.kind), shown_(thread, shape.bytes()), written_(thread, shape.bytes()) {
  readRegion(env, array, kind_, 0, written_.bytes());
  std::ranges::copy(written_.bytes(), shown_.bytes().begin());
}

void StandIn::writeBack(JNIEnv *env, Thread &thread, jobject array) const {
  constexpr size_t kStride = 256;
  const std::span shown = shown_.bytes();
  const std::span written = written_.bytes();
  const size_t element = sizeOf(kind_);
  const auto differs = [&](size_t start, size_t size) {
    return std::memcmp(&shown[start], &written[start], std::min(size, shown.size() - start)) != 0;
  };
  for (size_t start = 0; start < shown.size();) {
    if (start % kStride == 0 && !differs(start, kStride)) {
      start += kStride;
      continue;
    }
    size_t end = start;
    while (end < shown.size() && differs(end, element))
      end += element;
    if (end != start) {
      const std::span run = written.subspan(start, end - start);
      std::memcpy(run.data(), &shown[start], run.size());
      writeRegion(env, thread, array, kind_, static_cast<jsize>(start / element), run);
    }
    start = end + element;
  }
}

} // namespace cheri::jvm
