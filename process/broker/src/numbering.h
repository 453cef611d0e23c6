// Which numbers a helper's file descriptors have, and which it must leave to its successor.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "cheri/kernel/stale_numbers.h"
#include "src/proc_folder.h"

namespace cheri::process {

struct Numbering {
  explicit Numbering(const policy::ClassPolicy &policy, kernel::StaleNumbers stale = {});

  /// Each holds a file that is good for nothing, so that Linux passes over it.
  kernel::StaleNumbers stale;
  /// It is above all that the library can have or had. The launch's files follow it.
  int porterSocket;
  /// The helper's `RLIMIT_NOFILE`.
  int limit;
};

/// Linux forgets a process's file descriptors when it dies, so they are read just before.
/// Thread-safe.
class UsedNumbers {
public:
  UsedNumbers(const Numbering &numbering, pid_t process, const ProcFolder &proc)
      : numbering_(numbering), process_(process), proc_(proc) {}

  /// As `Remote::openNumbers`.
  [[nodiscard]] std::vector<int> open() const;
  /// As `Remote::limitNumbers`.
  int limit(int spare);
  /// Call this now and then, in case the helper is killed without warning.
  void sample();

private:
  /// One past the highest that is open. Nothing if the helper has gone.
  [[nodiscard]] std::optional<int> readEnd() const;

  const Numbering &numbering_;
  pid_t process_;
  const ProcFolder &proc_;
  /// It has had a number as high as this.
  std::atomic<int> reached_ = 0;
  std::mutex mutex_;
  std::optional<int> end_;
};

} // namespace cheri::process
