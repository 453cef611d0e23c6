// Copies of primitive arrays, for when a sandbox cannot be given the array itself.
#pragma once

#include "delegation/charged_memory.h"
#include "sandboxes/instance.h"
#include "types/kind.h"

namespace cheri::jvm {

struct ArrayShape {
  Kind kind;
  jsize length;

  [[nodiscard]] size_t bytes() const { return sizeOf(kind) * static_cast<size_t>(length); }
  bool operator==(const ArrayShape &) const = default;
};

/// The range must lie within the array.
void readRegion(JNIEnv *env, jobject array, Kind kind, jsize start, std::span<std::byte> into);
/// Likewise. Booleans are normalised, and longs are exposed in case they are handles.
void writeRegion(JNIEnv *env, Thread &thread, jobject array, Kind kind, jsize start,
                 std::span<const std::byte> from);
void exposeLongs(Thread &thread, std::span<const std::byte> longs);

/// A copy that behaves as the array itself would: other threads' stores to the rest of it survive.
class StandIn {
public:
  StandIn(JNIEnv *env, Thread &thread, jobject array, ArrayShape shape);

  [[nodiscard]] std::span<std::byte> bytes() const { return shown_->bytes(); }
  [[nodiscard]] Keeper lend() const { return ChargedMemory::lend(shown_); }
  /// Writes the elements that have changed since the last time.
  void writeBack(JNIEnv *env, Thread &thread, jobject array) const;
  /// Does that, and takes in those that have changed in the array. An exception may be pending.
  void synchronise(JNIEnv *env, Thread &thread, jobject array) const;

private:
  Kind kind_;
  std::shared_ptr<ChargedMemory> shown_;
  ChargedMemory written_;
};

} // namespace cheri::jvm
