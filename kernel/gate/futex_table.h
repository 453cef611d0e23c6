// A sandbox's futexes.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "cheri/kernel/host.h"
#include "cheri/sandbox.h"

namespace cheri::kernel {

/// Linux never sees a guest's futex address: each waiter sleeps on a word of the host's. So a wake
/// needs no live capability, which a libc relies on, and still reaches only this sandbox's threads.
class FutexTable {
public:
  /// A place in the queue, for as long as it exists.
  class Waiter {
  public:
    /// Joins the queue only if `isUnchanged`, which runs with the table locked, returns true.
    template <typename Check>
    Waiter(FutexTable &table, uint64_t address, uint32_t bits, bool isTimed,
           const Check &isUnchanged)
        : table_(table), address_(address), bits_(bits), isTimed_(isTimed) {
      const std::scoped_lock lock(table.mutex_);
      queued_ = isUnchanged();
      if (queued_)
        table.waiters_.push_back(this);
      else
        woken_ = 1;
    }
    Waiter(const Waiter &) = delete;
    Waiter &operator=(const Waiter &) = delete;
    ~Waiter() { leave(); }

    [[nodiscard]] bool wasQueued() const { return queued_; }
    /// Sleeps until woken or until `deadline`, if any: 0, -ETIMEDOUT or -EINTR.
    Result sleep(const timespec *deadline, bool isRealTime);
    /// Leaves the queue, and says whether it had been woken.
    bool leave();

  private:
    friend class FutexTable;

    /// The waiter may be gone as soon as this starts.
    void wake();

    FutexTable &table_;
    uint64_t address_;
    uint32_t bits_;
    bool isTimed_;
    bool queued_ = false;
    /// Set by whoever takes this out of the queue.
    std::atomic<uint32_t> woken_ = 0;
  };

  struct Requeue {
    uint64_t address;
    int count;
  };

  /// Wakes the longest waiting first, moves some of the rest, and returns how many of both.
  int wake(uint64_t address, int count, uint32_t bits = UINT32_MAX, Requeue requeue = {});
  /// A futex may wake for no reason, so each waiter looks again and then waits anew.
  void wakeAll();
  /// Whether every thread inside `sandbox` waits here with no time limit.
  [[nodiscard]] bool isDeadlocked(const Sandbox &sandbox);

private:
  std::mutex mutex_;
  std::vector<Waiter *> waiters_;
};

} // namespace cheri::kernel
