// The JVM's own mappings of the files that a helper has mapped, for direct buffers to be over.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "cheri/process/child.h"
#include "cheri/process/wire.h"

namespace cheri::process {

/// A view lasts while it is here, or while a buffer is over it. Thread-safe.
class FileViews {
public:
  struct View {
    /// Where the helper says that it has the same bytes.
    wire::Range original;
    std::shared_ptr<std::byte> bytes;
  };

  /// Maps a file that the helper has open to read. Gives zero or errno, which is `ENOMEM` if
  /// collecting dead buffers may help.
  int add(const Child &child, int file, uint64_t offset, wire::Range original);
  void remove(uint64_t start);
  void clear();
  /// Faults unless one holds all of the range.
  [[nodiscard]] View find(wire::Range range);

private:
  std::mutex mutex_;
  /// By the helper's address.
  std::map<uint64_t, View> views_;
  /// The address space of all that last, including those that only buffers keep.
  const std::shared_ptr<std::atomic<uint64_t>> room_ = std::make_shared<std::atomic<uint64_t>>(0);
};

} // namespace cheri::process
