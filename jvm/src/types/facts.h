// What is already known about the object behind a sealed reference.
#pragma once

#include <cstdint>
#include <optional>

#include "types/catalog.h"

namespace cheri::jvm {

/// Saves asking the JVM twice. It fits in the word that the machine keeps with each seal.
class Facts {
public:
  static constexpr unsigned kDeepest = 0xfff;

  Facts() = default;
  static Facts instanceOf(const Type &type) { return Facts().withType(type); }
  /// For the `Class` object of `type`.
  static Facts denoting(const Type &type) {
    return Facts(reinterpret_cast<uintptr_t>(&type) | kDenotes);
  }
  explicit Facts(uint64_t bits) : bits_(bits) {}
  [[nodiscard]] uint64_t bits() const { return bits_; }

  /// The key of a type that the object is an instance of, or else a number that is no type's key.
  [[nodiscard]] TypeKey key() const { return static_cast<TypeKey>(bits_); }
  [[nodiscard]] bool hasKey() const { return key() % 2 != 0; }
  [[nodiscard]] const Type *denoted() const {
    return has(kDenotes) ? reinterpret_cast<const Type *>(bits_ & kObjectMask) : nullptr;
  }
  [[nodiscard]] bool isArray() const {
    return hasKey() && key() > keyFor(Builtin::Object) && key() <= keyFor(Builtin::ObjectArray);
  }
  /// Of an array.
  [[nodiscard]] Kind elementKind() const {
    return jvm::elementKind(static_cast<Builtin>(key() / 2));
  }
  /// Of an array or a string.
  [[nodiscard]] std::optional<jsize> length() const {
    const auto stored = static_cast<uint32_t>(bits_ >> kLengthShift);
    return stored == 0 ? std::nullopt : std::optional(static_cast<jsize>(stored - 1));
  }

  [[nodiscard]] Facts withType(const Type &type) const {
    if (has(kDenotes) || type.key == kNoKey)
      return *this;
    return Facts((bits_ & ~uint64_t{UINT16_MAX}) | type.key);
  }
  [[nodiscard]] Facts withLength(jsize length) const {
    return Facts(bits_ | (static_cast<uint64_t>(length) + 1) << kLengthShift);
  }
  [[nodiscard]] Facts withDenoted(const Type &type) const {
    return Facts((bits_ & ~kObjectMask) | denoting(type).bits_);
  }

  // The rest describes one reference rather than its object.

  /// The JVM passed it to the native method, and its handle must stay as it is.
  static constexpr uint64_t kArgument = uint64_t{1} << 61;
  /// It came from `AllocObject`, and no constructor has run yet.
  static constexpr uint64_t kUnconstructed = uint64_t{1} << 62;
  /// It is global, and its handle is good only until the JNI function returns.
  static constexpr uint64_t kTransient = uint64_t{1} << 63;

  [[nodiscard]] bool has(uint64_t flag) const { return (bits_ & flag) != 0; }
  [[nodiscard]] Facts with(uint64_t flag) const { return Facts(bits_ | flag); }
  [[nodiscard]] Facts without(uint64_t flag) const { return Facts(bits_ & ~flag); }
  /// How many calls were below the one that made it, up to `kDeepest`.
  [[nodiscard]] unsigned depth() const { return bits_ >> kDepthShift & kDeepest; }
  [[nodiscard]] Facts atDepth(unsigned depth) const {
    return Facts(bits_ | uint64_t{depth} << kDepthShift);
  }
  [[nodiscard]] Facts ofObject() const { return Facts(bits_ & (kObjectMask | kDenotes)); }

private:
  /// These bits hold a `Type *` under `kDenotes`, or else a type's key and one more than a
  /// length.
  static constexpr uint64_t kObjectMask = (uint64_t{1} << 48) - 1;
  static constexpr unsigned kLengthShift = 16;
  static constexpr unsigned kDepthShift = 48;
  static constexpr uint64_t kDenotes = uint64_t{1} << 60;

  static_assert(kNoKey % alignof(Type) != 0, "the low bits of an address must match no key");

  uint64_t bits_ = 0;
};

} // namespace cheri::jvm
