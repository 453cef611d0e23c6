// Saving and restoring registers: the jump into sandboxed code, and the jumps out of it.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>

#include "cheri/abi.h"

namespace cheri::arch {

/// Where `enter` returns to, even if its callees never do.
struct Landing {
  std::array<uint64_t, 6> calleeSaved;
  uint64_t stackPointer;
};

/// What `enter` stores in the first byte of `flags`.
inline constexpr uint8_t kInSandbox = 3;

/// Fills in the landing, sets the first byte of `flags`, and goes on to the invoker. If the second
/// byte is set, it goes to `cheriEnterAlerted`, with the first four arguments.
abi::Word enter(abi::Context *context, const void *code, const abi::Word *arguments,
                abi::Invoker invoker, Landing *landing, void *flags);

/// Returns from `enter`, whose return address is still on the stack.
[[noreturn]] void returnTo(const Landing *landing);

/// The registers of a thread that a signal has interrupted.
class Interrupted {
public:
  /// `context` is a signal handler's third argument.
  explicit Interrupted(void *context)
      : registers_(static_cast<ucontext_t *>(context)->uc_mcontext) {}

  [[nodiscard]] uint64_t instruction() const { return registers_.gregs[REG_RIP]; }
  /// The return address, if the function is a leaf.
  [[nodiscard]] uint64_t leafCaller() const {
    return *reinterpret_cast<const uint64_t *>(registers_.gregs[REG_RSP]);
  }
  /// The handler then returns as usual, so that Linux restores what it saved, but to `landing`.
  void divertTo(const Landing &landing) const;

private:
  mcontext_t &registers_;
};

} // namespace cheri::arch
