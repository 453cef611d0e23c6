// The library's copy of a Java array.
#pragma once

#include <memory>
#include <vector>

#include "setup.h"

namespace cheri::helper {

class Window;
struct CallFrame;

struct ArrayShape {
  /// Indexes `wire::kElementSizes`.
  uint32_t element;
  uint32_t length;

  [[nodiscard]] size_t bytes() const { return size_t{length} * wire::kElementSizes[element]; }
  bool operator==(const ArrayShape &) const = default;
};

/// Heap blocks that are followed by a page which faults. One thread uses it.
class GuardedBlocks {
public:
  struct Block {
    std::byte *start = nullptr;
    size_t size = 0;
    bool hasGuard = false;
  };

  GuardedBlocks() = default;
  GuardedBlocks(const GuardedBlocks &) = delete;
  GuardedBlocks &operator=(const GuardedBlocks &) = delete;
  ~GuardedBlocks();

  /// At least this large. Its start is null past the quota. Each guard costs two of the process's
  /// mappings, so it has none if very many are in use.
  Block take(size_t size);
  void give(Block block);

private:
  std::vector<Block> spare_;
};

struct ArrayCopy {
  /// What the library has been given.
  std::byte *elements;
  ArrayShape shape;
  /// The reference that it came from. Zero once that may have ended.
  uint64_t array;
  const CallFrame *call;
  bool isCritical;
  /// How many Gets of a critical array share it.
  unsigned uses;
  /// `Lane::epoch`, when the array was last known to equal the twin.
  uint64_t epoch;

  // A small array has these two, and a large one a window.
  GuardedBlocks::Block block;
  /// What the elements were.
  std::byte *twin;
  std::shared_ptr<Window> window;
  /// Whether `array` is a global reference that the helper made.
  bool ownsReference = false;
};

} // namespace cheri::helper
