// How much of the JVM's a sandbox holds, and the sweeps that take it back.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "cheri/sandbox.h"

namespace cheri::jvm {

/// Thread-safe.
class Pressure {
public:
  void add(uint64_t weight) { weight_.fetch_add(weight, std::memory_order_relaxed); }
  void remove(uint64_t weight) { weight_.fetch_sub(weight, std::memory_order_relaxed); }
  [[nodiscard]] bool any() const { return weight_.load(std::memory_order_relaxed) != 0; }

  /// Sweeps at once if the weight has doubled since it last did so. The background revoker alone
  /// could not keep up with a busy sandbox.
  void relieve(Thread &thread);
  /// Sweeps, waiting up to `patience` for other threads to leave or call out.
  bool sweep(Sandbox &sandbox, std::chrono::milliseconds patience = std::chrono::milliseconds(10));
  /// The same from inside. No span or delegation of the thread's survives it.
  void sweep(Thread &thread);

private:
  static constexpr uint64_t kLeastLimit = uint64_t{128} << 20;

  std::atomic<uint64_t> weight_ = 0;
  std::atomic<uint64_t> limit_ = kLeastLimit;
};

} // namespace cheri::jvm
