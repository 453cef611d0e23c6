#include "sandboxes/pressure.h"

#include <algorithm>

namespace cheri::jvm {

void Pressure::relieve(Thread &thread) {
  const uint64_t held = weight_.load(std::memory_order_relaxed);
  uint64_t limit = limit_.load(std::memory_order_relaxed);
  // One thread sweeps; raising the limit first lets the others carry on.
  if (held > limit && limit_.compare_exchange_strong(limit, held + held / 4))
    sweep(thread);
}

bool Pressure::sweep(Sandbox &sandbox, std::chrono::milliseconds patience) {
  const bool complete = sandbox.sweep(patience);
  if (complete)
    limit_ = std::max(kLeastLimit, 2 * weight_.load());
  return complete;
}

void Pressure::sweep(Thread &thread) {
  thread.outside([&] { sweep(thread.sandbox()); });
}

} // namespace cheri::jvm
