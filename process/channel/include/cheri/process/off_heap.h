// Memory that Java owns, and that a helper maps at the same address.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "cheri/fault.h"

namespace cheri::process {

/// The host's record of what Java has allocated there. Thread-safe.
class OffHeapBlocks {
public:
  struct Watch {
    uint64_t offset;
    uint64_t serial;
  };

  OffHeapBlocks() = default;
  OffHeapBlocks(const OffHeapBlocks &) = delete;
  OffHeapBlocks &operator=(const OffHeapBlocks &) = delete;
  virtual ~OffHeapBlocks() = default;

  /// Puts a pattern where nothing may be stored: after the block at `address`, or at `address` if
  /// no block is there. Each watch must be ended once.
  [[nodiscard]] virtual std::optional<Watch> watch(uint64_t address) = 0;
  /// Gives a fault if the pattern has changed.
  [[nodiscard]] virtual std::optional<Fault> endWatch(Watch watch) = 0;
  /// Frees the pages between the blocks, if a helper has filled many of them.
  virtual void dropStrayPages() = 0;
};

struct OffHeap {
  [[nodiscard]] bool contains(uint64_t address) const {
    return address - reinterpret_cast<uintptr_t>(memory.data()) < memory.size();
  }

  /// `blocks` owns these two.
  int file = -1;
  std::span<std::byte> memory;
  std::shared_ptr<OffHeapBlocks> blocks;
};

} // namespace cheri::process
