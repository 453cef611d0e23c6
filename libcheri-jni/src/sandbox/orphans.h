// What abandoned calls allocated. It is freed once nothing in the sandbox names it.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace cheri {

class Seat;

/// The blocks themselves are known by their label. Thread-safe.
class Orphans {
public:
  /// Addresses and offsets from the sandbox, which are checked at each use.
  struct StreamList {
    uint64_t head = 0;
    uint64_t previousOffset = 0;
    uint64_t nextOffset = 0;
  };

  /// Labels the live blocks and mappings that the thread has allocated in its outermost call.
  void adoptRecentBlocks(const Seat &seat);

  void listStreams(const StreamList &list) {
    const std::lock_guard guard(mutex_);
    streams_ = list;
  }
  [[nodiscard]] StreamList streams() {
    const std::lock_guard guard(mutex_);
    return streams_;
  }

  /// The size of what has been labelled since the last search.
  std::atomic<uint64_t> newBytes = 0;
  /// Whether any may be left.
  std::atomic<bool> mayExist = false;

private:
  std::mutex mutex_;
  StreamList streams_;
};

} // namespace cheri
