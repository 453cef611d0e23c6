// Halts a thread in the middle of sandboxed code, by a signal, so that its registers can be
// scanned.
#pragma once

#include <atomic>
#include <cstdint>

namespace cheri {

/// A paused thread keeps its bounds, so it stays `Busy` and notes no epoch.
class Pause {
public:
  /// The caller then signals the thread, until it `isInForce`.
  void request() {
    State none = State::None;
    state_.compare_exchange_strong(none, State::Requested);
  }
  void end() {
    if (state_ != State::None && state_.exchange(State::None) == State::InForce)
      state_.notify_one();
  }
  [[nodiscard]] bool isInForce() const { return state_ == State::InForce; }
  /// While it is in force, the registers are on the native stack above this.
  [[nodiscard]] uint64_t stackPointer() const { return stackPointer_; }

  /// In the thread's signal handler.
  [[gnu::noinline]] void obey() {
    if (state_ != State::Requested)
      return;
    stackPointer_ = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
    if (State requested = State::Requested;
        state_.compare_exchange_strong(requested, State::InForce))
      state_.wait(State::InForce);
  }

private:
  // NOLINTNEXTLINE(performance-enum-size): a futex is this wide.
  enum class State : int32_t { None, Requested, InForce };

  std::atomic<State> state_ = State::None;
  uint64_t stackPointer_ = 0;
};

} // namespace cheri
