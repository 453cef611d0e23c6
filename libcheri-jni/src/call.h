// One run of sandboxed code, and the place that a fault goes back to.
#pragma once

#include <array>
#include <optional>

#include "float_environment.h"
#include "thread_state.h"

namespace cheri {

/// Only sandboxed frames, and machine frames with nothing to destroy, ever lie between a `Call` and
/// the code that abandons it.
struct Call {
  static constexpr size_t kMostFrames = 64;

  explicit Call(ThreadState &thread) : thread(thread) {}

  /// Notes where the sandboxed frames are. It is called on top of them.
  void recordFrames();
  [[nodiscard]] std::vector<SourceFrame> sourceFrames() const;
  [[noreturn]] void abandon();

  /// The last step on every way into sandboxed code. A stop that comes later is signalled.
  void enterSandbox() {
    HostThread &host = *thread.host;
    host.moveTo(Place::Sandbox);
    if (host.alert.load(std::memory_order_relaxed)) [[unlikely]]
      heedAlert();
    floats.enterSandbox();
  }

  /// Runs `body`, and ends the call if it throws.
  template <typename Body> Word guard(const Body &body) noexcept {
    try {
      return body();
    } catch (...) {
      keepException();
    }
    abandon();
  }

  ThreadState &thread;
  FloatEnvironment floats;
  /// An abandoned call has a fault, or has left with a result, or was stopped by a signal.
  std::optional<Fault> fault;
  bool left = false;
  bool illegalInstruction = false;
  Word result{};
  /// Of the innermost frame, if a check says so more exactly than its return address.
  uint32_t location = abi::kNone;
  uint32_t frameCount = 0;
  std::array<void *, 5> landing;
  /// Offsets into the class's code.
  std::array<uint32_t, kMostFrames> frames;

private:
  void keepException();
  void heedAlert();
};

} // namespace cheri
