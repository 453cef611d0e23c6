// What is already known about the object behind a sealed reference.
#pragma once

#include <cstdint>
#include <optional>

#include "catalog.h"

namespace cheri::jvm {

/// Saves asking the JVM twice. It fits in the word that the machine keeps with each seal.
class Facts {
public:
  static constexpr unsigned kDeepest = 0xfff;

  Facts() = default;
  static Facts instanceOf(const Type &type) { return Facts(type.number); }
  /// For the `Class` object of `type`.
  static Facts denoting(const Type &type) {
    return Facts(reinterpret_cast<uintptr_t>(&type) | kDenotes);
  }
  explicit Facts(uint64_t bits) : bits_(bits) {}
  [[nodiscard]] uint64_t bits() const { return bits_; }

  /// The number of a type that the object is an instance of.
  [[nodiscard]] uint16_t typeNumber() const {
    return static_cast<uint16_t>(has(kDenotes) ? static_cast<uint64_t>(Builtin::Class) : bits_);
  }
  [[nodiscard]] const Type *denoted() const {
    return has(kDenotes) ? reinterpret_cast<const Type *>(bits_ & kObjectMask) : nullptr;
  }
  /// Of an array or a string.
  [[nodiscard]] std::optional<jsize> length() const {
    const auto stored = static_cast<uint32_t>(bits_ >> kLengthShift);
    return stored == 0 ? std::nullopt : std::optional(static_cast<jsize>(stored - 1));
  }

  [[nodiscard]] Facts withType(const Type &type) const {
    return has(kDenotes) ? *this : Facts((bits_ & ~uint64_t{UINT16_MAX}) | type.number);
  }
  [[nodiscard]] Facts withLength(jsize length) const {
    return Facts(bits_ | (static_cast<uint64_t>(length) + 1) << kLengthShift);
  }
  [[nodiscard]] Facts withDenoted(const Type &type) const {
    return Facts((bits_ & ~kObjectMask) | denoting(type).bits_);
  }

  // The rest describes one local reference rather than its object.

  /// The JVM passed it to the native method, and its handle must stay as it is.
  static constexpr uint64_t kArgument = uint64_t{1} << 61;
  /// It came from `AllocObject`, and no constructor has run yet.
  static constexpr uint64_t kUnconstructed = uint64_t{1} << 62;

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
  /// These bits hold a `Type *` under `kDenotes`, or else a type's number and one more than a
  /// length.
  static constexpr uint64_t kObjectMask = (uint64_t{1} << 48) - 1;
  static constexpr unsigned kLengthShift = 16;
  static constexpr unsigned kDepthShift = 48;
  static constexpr uint64_t kDenotes = uint64_t{1} << 60;

  uint64_t bits_ = 0;
};

} // namespace cheri::jvm
