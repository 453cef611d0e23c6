// Java keeps the number of a file descriptor as a plain `int`, which outlives a restart. So a
// sandbox leaves unused the numbers that those before it had, and they fail with `EBADF`.
#pragma once

#include <mutex>
#include <span>
#include <vector>

namespace cheri::kernel {

class Process;

/// The numbers that one sandbox must not use.
class StaleNumbers {
public:
  struct Run {
    int first;
    int end;
  };

  StaleNumbers() = default;
  explicit StaleNumbers(std::vector<int> numbers);

  /// In order. None touches the next.
  [[nodiscard]] std::span<const Run> runs() const { return runs_; }
  [[nodiscard]] bool contains(int number) const;
  /// One past the last, or zero.
  [[nodiscard]] int end() const { return runs_.empty() ? 0 : runs_.back().end; }
  /// The end of the `count` lowest numbers from `first` on that are not stale.
  [[nodiscard]] int endOfFresh(int first, int count) const;

private:
  std::vector<Run> runs_;
};

/// The sandboxes that take one another's place. Thread-safe.
class Succession {
public:
  /// A helper's filter tests for each.
  static constexpr size_t kMostRuns = 8;
  /// How many more numbers a sandbox can use if calls are still running in it when the next starts.
  static constexpr int kSpareNumbers = 32;

private:
  friend class Process;

  /// Makes `process` the current one, and gives the numbers that it must not use.
  StaleNumbers admit(Process &process, int quota);
  /// Comes before its files are closed. Does nothing unless it is the current one.
  void dismiss(Process &process);
  void retire(int spare);
  StaleNumbers choose(int quota);

  std::mutex mutex_;
  Process *current_ = nullptr;
  /// Oldest first.
  std::vector<int> numbers_;
  /// How many of them are of the latest sandbox that left any.
  size_t latest_ = 0;
};

} // namespace cheri::kernel
