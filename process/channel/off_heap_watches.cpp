#include "off_heap_watches.h"

#include <utility>

namespace cheri::process {

void OffHeapWatches::watch(uint64_t address) {
  // A helper can ask for buffers without end.
  constexpr size_t kMostWatches = 32;
  watches_.reserve(kMostWatches);
  if (watches_.size() < kMostWatches)
    if (const std::optional<OffHeapBlocks::Watch> added = offHeap_.blocks->watch(address))
      watches_.push_back(*added);
}

std::optional<Fault> OffHeapWatches::endAll() {
  std::optional<Fault> first;
  for (const OffHeapBlocks::Watch &each : std::exchange(watches_, {}))
    if (std::optional<Fault> fault = offHeap_.blocks->endWatch(each); !first)
      first = std::move(fault);
  return first;
}

} // namespace cheri::process
