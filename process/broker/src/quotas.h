// The policy's `threads` and `memory`, for a helper.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "cheri/process/child.h"
#include "src/proc_folder.h"

namespace cheri::process {

/// Thread-safe.
class Quotas {
public:
  /// Throws `Errno`.
  Quotas(const Launch &launch, pid_t process, const ProcFolder &proc);

  void setRuntimeThreads(unsigned count);

  /// Whether the next thread that `creator` starts is one that `setRuntimeThreads` has announced.
  /// The helper's first thread starts those, and runs none of a correct library's code.
  [[nodiscard]] bool startsRuntimeThread(int creator) const;

  enum class Room : uint8_t {
    Taken,
    /// Threads that were allowed a moment ago may not be in Linux's count yet.
    Uncertain,
    Full,
  };
  /// Asks for room for a thread that `creator` is about to start, if the library may have `quota`
  /// of its own. Throws `Errno`.
  Room takeThread(int creator, uint32_t quota);

  // Linux does not say when the helper has let go of shared memory, so that counts until it ends.

  /// False if it would pass the quota.
  bool takeSharedMapping(uint64_t size);
  /// Makes a memory file whose blocks will count. Nothing if there are too many. Throws `Errno`.
  std::optional<HostFile> makeMemoryFile(const std::string &name, unsigned flags);
  /// Whether it is one of those, or the launch's.
  [[nodiscard]] bool isMemoryFile(const struct stat &status) const;

  /// Nothing if it cannot be known.
  [[nodiscard]] std::optional<uint64_t> memoryUsed() const;

  /// Linux limits `epoll` watches for each user, so the host's selectors need the rest.
  [[nodiscard]] uint64_t mostWatches() const;
  /// Call this now and then. A helper with many files is looked at only on some of the calls.
  [[nodiscard]] bool hasTooManyWatches(const kernel::StaleNumbers &stale);

private:
  using Clock = std::chrono::steady_clock;

  Result limitPrivateMappings() const;

  std::shared_ptr<const policy::ClassPolicy> policy_;
  pid_t process_;
  const ProcFolder &proc_;

  mutable std::mutex mutex_;
  uint64_t runtimeThreads_ = 1;
  /// The runtime's threads that have yet to be started.
  uint64_t announced_ = 0;
  /// When each creator was last allowed a thread.
  std::map<int, Clock::time_point> starting_;
  uint64_t sharedMappings_ = 0;
  /// Each takes one of the host's file descriptors.
  std::vector<HostFile> memoryFiles_;
  size_t mostMemoryFiles_ = 0;
  /// How many more times `hasTooManyWatches` does not look.
  std::atomic<int> checksToSkip_ = 0;
};

} // namespace cheri::process
