// The memory that one sandbox may use.
#pragma once

#include <atomic>
#include <cstdint>

namespace cheri {

class Quota {
public:
  explicit Quota(uint64_t limit) : limit_(limit) {}

  [[nodiscard]] bool charge(uint64_t bytes) {
    uint64_t before = used();
    do {
      if (before > limit_ || bytes > limit_ - before)
        return false;
    } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
    return true;
  }

  /// Charges even what does not fit.
  void overdraw(uint64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void refund(uint64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }
  [[nodiscard]] uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] uint64_t limit() const { return limit_; }

private:
  uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

} // namespace cheri
