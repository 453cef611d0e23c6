// Names for the owners of mutexes that are robust or shared, which other sandboxes and processes
// can test for life. Linux's own list of robust mutexes belongs to the host's C library.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <thread>

namespace cheri::kernel {

/// A name holds the IDs of two threads: the owner, and an idle witness that ends with the sandbox.
/// Thread-safe.
class LockOwners {
public:
  /// The calling thread's name, which is positive. Throws `Errno`.
  [[nodiscard]] int64_t nameCaller();
  /// Never true of an owner that lives. One in another PID namespace cannot be seen to end.
  [[nodiscard]] bool hasEnded(int64_t name) const;

  /// The calling thread is about to be joined, which is a moment before Linux ends it.
  void endCaller();
  /// Ends every owner. None can be named from now until `reset`.
  void close() { endAll(true); }
  void reset() {
    if (prefix_ != 0 || isClosed_)
      endAll(false);
  }

private:
  void startWitness();
  void endAll(bool closes);

  mutable std::mutex mutex_;
  std::jthread witness_;
  /// What the names of this sandbox start with, or zero while there is no witness.
  std::atomic<int64_t> prefix_ = 0;
  /// Threads that have called `endCaller`, and that Linux may still know.
  std::set<pid_t> ending_;
  std::atomic<bool> isClosed_ = false;
};

} // namespace cheri::kernel
