// A lock for sections that are nearly always a few dozen instructions long.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "arch/x86_64/processor.h"

namespace cheri {

/// It costs one atomic instruction where a mutex costs two. Waiters soon sleep, because a sweep
/// holds it for long.
class SpinLock {
public:
  void lock() {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

private:
  [[gnu::noinline]] void wait() {
    constexpr unsigned kSpins = 200;
    for (unsigned tries = 0; locked_.load(std::memory_order_relaxed) ||
                             locked_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries < kSpins)
        arch::relax();
      else
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  std::atomic<bool> locked_ = false;
};

} // namespace cheri
