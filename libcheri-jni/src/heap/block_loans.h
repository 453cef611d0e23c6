// Heap blocks that the host has borrowed. One that is freed keeps its contents until it comes back.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "heap/heap.h"

namespace cheri {

/// Thread-safe. Its lock comes before the heap's.
class BlockLoans {
public:
  explicit BlockLoans(Heap &heap) : heap_(heap) {}

  /// The owner of a loan of the block at `base`. It keeps `ground`, and has the same address.
  [[nodiscard]] std::shared_ptr<const void> lend(const std::weak_ptr<BlockLoans> &self,
                                                 std::shared_ptr<const void> ground, uint64_t base);
  /// Takes the place of `Heap::free`. False, with nothing done, unless the block is lent.
  [[nodiscard]] bool free(const ClaimedBlock &block);
  /// How much only loans keep.
  [[nodiscard]] uint64_t unreturnedBytes() const { return unreturnedBytes_; }

private:
  class BlockLoan;
  struct Lent {
    std::weak_ptr<BlockLoan> loan;
    std::optional<ClaimedBlock> freed;
  };

  void takeBack(uint64_t base);

  Heap &heap_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Lent> byBase_;
  std::atomic<uint64_t> unreturnedBytes_ = 0;
};

} // namespace cheri
