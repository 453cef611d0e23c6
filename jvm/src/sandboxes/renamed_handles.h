// Handles that a class initialiser got from an earlier sandbox, and what they are in this one.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

namespace cheri::jvm {

/// Java may keep such a handle in a `static final long`, which nothing could update. Thread-safe.
class RenamedHandles {
public:
  void add(uint64_t earlier, uint64_t now) {
    const std::scoped_lock lock(mutex_);
    handles_[earlier] = now;
    any_ = true;
  }

  /// Any other number stays as it is.
  [[nodiscard]] uint64_t current(uint64_t number) const {
    return any_.load(std::memory_order_relaxed) ? find(number) : number;
  }

private:
  [[gnu::cold, gnu::noinline]] uint64_t find(uint64_t number) const {
    const std::shared_lock lock(mutex_);
    const auto found = handles_.find(number);
    return found != handles_.end() ? found->second : number;
  }

  std::atomic<bool> any_ = false;
  mutable std::shared_mutex mutex_;
  std::unordered_map<uint64_t, uint64_t> handles_;
};

} // namespace cheri::jvm
