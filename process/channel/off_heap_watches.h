// The off-heap blocks that one call has been given. A helper's accesses have no bounds, so this
// looks afterwards for the stores that would have faulted in a sandbox.
#pragma once

#include <vector>

#include "cheri/process/off_heap.h"

namespace cheri::process {

class OffHeapWatches {
public:
  explicit OffHeapWatches(const OffHeap &offHeap) : offHeap_(offHeap) {}
  ~OffHeapWatches() {
    if (!watches_.empty()) [[unlikely]]
      endAll();
  }
  OffHeapWatches(const OffHeapWatches &) = delete;
  OffHeapWatches &operator=(const OffHeapWatches &) = delete;

  /// Takes any number, since only its value tells whether a `long` is an address.
  void add(uint64_t word) {
    if (offHeap_.contains(word)) [[unlikely]]
      watch(word);
  }
  /// Ends the watches. Throws `Fault`.
  void check() {
    if (!watches_.empty()) [[unlikely]]
      if (std::optional<Fault> fault = endAll())
        throw std::move(*fault);
  }

private:
  void watch(uint64_t address);
  std::optional<Fault> endAll();

  const OffHeap &offHeap_;
  std::vector<OffHeapBlocks::Watch> watches_;
};

} // namespace cheri::process
