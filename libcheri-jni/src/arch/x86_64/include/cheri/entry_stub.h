// Machine code that the host can call as a function of any signature.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cheri {

/// A stub saves the argument registers just below its caller's stack arguments, so that every
/// argument of the System V convention is a word at a fixed index from one base.
struct ArgumentLayout {
  static constexpr size_t kIntegerRegisters = 6;
  static constexpr size_t kFloatRegisters = 8;
  /// The frame pointer and the return address lie in between.
  static constexpr size_t kFirstOnStack = kIntegerRegisters + kFloatRegisters + 2;

  /// The index of the next argument.
  size_t place(bool isFloat) {
    if (isFloat && floats < kFloatRegisters)
      return kIntegerRegisters + floats++;
    if (!isFloat && integers < kIntegerRegisters)
      return integers++;
    return kFirstOnStack + spilled++;
  }

  size_t integers = 0;
  size_t floats = 0;
  size_t spilled = 0;
};

/// A function of any signature. It calls `handler(context, words)`, and returns the result as both
/// an integer and the bits of a float or double.
class EntryStub {
public:
  using Handler = uint64_t (*)(const void *context, const uint64_t *words) noexcept;

  /// For a function with no floating-point values. It gets the first five integer registers as they
  /// are.
  using DirectHandler = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                     const void *context) noexcept;

  EntryStub(DirectHandler handler, const void *context);
  /// Without `takesFloats`, the words of the floating-point registers are left unset.
  EntryStub(Handler handler, const void *context, bool takesFloats);
  ~EntryStub();
  EntryStub(const EntryStub &) = delete;
  EntryStub &operator=(const EntryStub &) = delete;

  [[nodiscard]] void *code() const { return code_; }

private:
  EntryStub();

  std::byte *code_;
};

} // namespace cheri
