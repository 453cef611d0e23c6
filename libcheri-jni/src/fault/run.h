// One run of sandboxed code, and the place that a fault goes back to.
#pragma once

#include <array>
#include <optional>

#include "arch/x86_64/float_environment.h"
#include "arch/x86_64/registers.h"
#include "sandbox/seat.h"

namespace cheri {

/// Only sandboxed frames, and machine frames with nothing to destroy, ever lie between a `Run` and
/// the code that abandons it.
struct Run {
  static constexpr size_t kMostFrames = 64;

  /// An abandoned call has a fault, or has left with a result, or was stopped by a signal.
  struct Ending {
    std::optional<Fault> fault;
    std::optional<Word> result;
    bool illegalInstruction = false;
    /// Of the innermost frame, if a check says so more exactly than its return address.
    uint32_t location = abi::kNone;
    uint32_t frameCount = 0;
    /// Offsets into the class's code.
    std::array<uint32_t, kMostFrames> frames;
  };

  explicit Run(Seat &seat) : seat(seat) {}

  /// Comes before `abandon`. Safe in a signal handler.
  Ending &end() {
    isEventful = true;
    return ending ? *ending : ending.emplace(Ending{});
  }
  /// Notes where the sandboxed frames are. It is called on top of them.
  void recordFrames();
  [[nodiscard]] std::vector<SourceFrame> sourceFrames() const;
  [[noreturn]] void abandon() const { arch::returnTo(&landing); }

  /// The last step on every way into sandboxed code. A stop that comes later is signalled.
  void enterSandbox() {
    HostThread &host = *seat.host;
    host.moveTo(Place::Sandbox);
    if (host.alert.load(std::memory_order_relaxed)) [[unlikely]]
      heedAlert();
    floats.enterSandbox();
  }

  void setFloats(uint32_t environment) {
    floats.set(environment);
    if (floats.isChanged())
      seat.shortCutNote = nullptr;
  }

  /// In a catch block: makes what was caught the reason for abandoning the call.
  void keepException();

  /// Runs `body`, and ends the call if it throws.
  template <typename Body> Word guard(const Body &body) noexcept {
    try {
      return body();
    } catch (...) {
      keepException();
    }
    abandon();
  }

  arch::Landing landing;
  Seat &seat;
  /// How many of the thread's latest locks this call took.
  uint32_t locksTaken = 0;
  /// Zero until `Thread::callNumber` is asked.
  uint32_t number = 0;
  /// See `StandingVisit::wasUneventful`.
  bool isEventful = false;
  FloatEnvironment floats;
  std::optional<Ending> ending;

private:
  void heedAlert();
};

} // namespace cheri
