// The direct buffers of the JVM's that a helper has asked for.
#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "cheri/sandbox.h"

namespace cheri::process {

/// It keeps the capabilities that the checked JNI gave, and numbers them for the helper. Each use
/// checks the capability, so a buffer that Java has freed faults. Thread-safe.
class OpenBuffers {
public:
  struct Opened {
    uint64_t number;
    Pointer memory;
    uint64_t size;
    bool isWritable;
    /// Null unless the capability is private to a call of that thread's, as a segment's is.
    const Thread *owner;
  };

  /// Gives an earlier one if that holds all of `memory`, so that a slice lies inside its parent.
  [[nodiscard]] Opened open(Thread &thread, Pointer memory);
  /// Faults unless it is open.
  [[nodiscard]] Pointer find(uint64_t number);
  /// False if it stays open.
  bool close(Thread &thread, uint64_t number, bool onlyIfFreed);

private:
  using Place = std::tuple<const Thread *, bool, uint64_t>;

  std::mutex mutex_;
  uint64_t lastNumber_ = 0;
  std::unordered_map<uint64_t, Opened> byNumber_;
  /// The latest at each address, by its owner and whether it is writable.
  std::map<Place, uint64_t> byPlace_;
};

} // namespace cheri::process
