#include "delegation/array_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace cheri::jvm {

// These two are inlined, since most callers know the kind.

[[gnu::always_inline]] void readRegion(JNIEnv *env, jobject array, Kind kind, jsize start,
                                       std::span<std::byte> into) {
  withPrimitive(kind, [&]<typename T>() {
    (env->*Arrays<T>::kGetRegion)(static_cast<Arrays<T>::Handle>(array), start,
                                  static_cast<jsize>(into.size() / sizeof(T)),
                                  reinterpret_cast<T *>(into.data()));
  });
}

[[gnu::always_inline]] void writeRegion(JNIEnv *env, Thread &thread, jobject array, Kind kind,
                                        jsize start, std::span<const std::byte> from) {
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
    : kind_(shape.kind), shown_(std::make_shared<ChargedMemory>(thread, shape.bytes())),
      written_(thread, shape.bytes()) {
  readRegion(env, array, kind_, 0, written_.bytes());
  std::ranges::copy(written_.bytes(), bytes().begin());
}

void StandIn::writeBack(JNIEnv *env, Thread &thread, jobject array) const {
  constexpr size_t kStride = 256;
  const std::span shown = bytes();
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

void StandIn::synchronise(JNIEnv *env, Thread &thread, jobject array) const {
  jthrowable pending = env->ExceptionOccurred();
  env->ExceptionClear();
  writeBack(env, thread, array);
  const std::span shown = bytes();
  const std::span written = written_.bytes();
  alignas(jlong) std::array<std::byte, 4096> room;
  for (size_t start = 0; start < shown.size(); start += room.size()) {
    const std::span piece = std::span(room).first(std::min(room.size(), shown.size() - start));
    readRegion(env, array, kind_, static_cast<jsize>(start / sizeOf(kind_)), piece);
    if (std::memcmp(piece.data(), &written[start], piece.size()) == 0)
      continue;
    for (size_t i = 0; i < piece.size(); ++i)
      if (piece[i] != written[start + i])
        shown[start + i] = written[start + i] = piece[i];
  }
  if (pending != nullptr) {
    env->Throw(pending);
    env->DeleteLocalRef(pending);
  }
}

} // namespace cheri::jvm
