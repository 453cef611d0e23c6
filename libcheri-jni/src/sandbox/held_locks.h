// The locks that a thread holds in a sandbox, as its C library reports them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "cheri/capability.h"

namespace cheri {

/// The reports are hostile, but only the sandbox suffers from a false one. A signal may abandon a
/// change halfway, which at worst leaves a lock listed twice.
class HeldLocks {
public:
  struct Lock {
    uint64_t address;
    /// A function of the sandbox that lets go of it, or null.
    Word release;
  };

  /// Returns whether the lock could be listed.
  bool hold(Lock lock) {
    if (count_ == locks_.size()) [[unlikely]] {
      ++unnamed_;
      return false;
    }
    locks_[count_] = lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ++count_;
    return true;
  }

  /// Returns whether the lock was among the `recent` that were taken last.
  bool drop(uint64_t address, size_t recent) {
    for (size_t index = count_; index-- > 0;) {
      if (locks_[index].address != address)
        continue;
      const bool isRecent = count_ - index <= recent;
      for (; index + 1 < count_; ++index)
        locks_[index] = locks_[index + 1];
      --count_;
      return isRecent;
    }
    unnamed_ -= unnamed_ != 0 ? 1 : 0;
    return false;
  }

  void countUnnamed(uint64_t change) { unnamed_ += change; }
  void clear() { count_ = unnamed_ = 0; }

  [[nodiscard]] bool any() const { return (count_ | unnamed_) != 0; }
  [[nodiscard]] bool anyUnnamed() const { return unnamed_ != 0; }
  /// The `count` that were taken last, oldest first.
  [[nodiscard]] std::span<const Lock> latest(size_t count) const {
    return std::span(locks_).first(count_).last(std::min(count, count_));
  }

private:
  size_t count_ = 0;
  /// Those that did not fit, or that were only counted.
  uint64_t unnamed_ = 0;
  std::array<Lock, 24> locks_;
};

} // namespace cheri
