// Rounding and flush-to-zero inside a sandbox, which must never be in force in the host.
#pragma once

#include <cstdint>

namespace cheri {

class FloatEnvironment {
public:
  /// As `CHERI_MACHINE_GET_FLOAT_ENVIRONMENT`. These two run with the host's modes in force.
  [[nodiscard]] uint32_t get() const {
    uint16_t status = 0;
    asm volatile("fnstsw %0" : "=am"(status));
    const uint32_t current = __builtin_ia32_stmxcsr();
    return (changed_ ? modes_ : current & kModes) | kMasks | ((current | status) & kFlags);
  }

  void set(uint32_t environment) {
    hostModes_ = __builtin_ia32_stmxcsr() & ~kFlags;
    asm volatile("fnstcw %0\n fnclex" : "=m"(hostControl_));
    __builtin_ia32_ldmxcsr(hostModes_ | (environment & kFlags));
    modes_ = environment & kModes;
    changed_ = modes_ != (hostModes_ & kModes);
  }

  [[nodiscard]] bool isChanged() const { return changed_; }

  void enterSandbox() const {
    // Both units encode rounding alike, three bits apart.
    if (changed_) [[unlikely]]
      apply(modes_ | kMasks, (hostControl_ & ~(kRounding >> 3)) | (modes_ & kRounding) >> 3);
  }

  void leaveSandbox() const {
    if (changed_) [[unlikely]]
      apply(hostModes_, hostControl_);
  }

private:
  static constexpr uint32_t kFlags = 0x3f;
  static constexpr uint32_t kMasks = 0x1f80;
  static constexpr uint32_t kRounding = 0x6000;
  /// With denormals-are-zero and flush-to-zero.
  static constexpr uint32_t kModes = kRounding | 0x40 | 0x8000;

  [[gnu::noinline]] static void apply(uint32_t modes, uint16_t control) {
    __builtin_ia32_ldmxcsr(modes | (__builtin_ia32_stmxcsr() & kFlags));
    asm volatile("fldcw %0" : : "m"(control));
  }

  bool changed_ = false;
  // These mean something only while `changed_`.
  uint16_t hostControl_;
  uint16_t hostModes_;
  uint16_t modes_;
};

} // namespace cheri
