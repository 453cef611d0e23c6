#include "capability/stale_addresses.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>

namespace cheri::stale {
namespace {

constexpr size_t kMostHandles = 1 << 16;

/// Offsets in a granule. Each sandbox starts above the last, so one range covers them all.
struct alignas(uint64_t) Extent {
  uint32_t start;
  uint32_t end;
};

std::array<std::atomic<Extent>, (uint64_t{1} << 47) / kGranule> extents;

struct Handles {
  std::mutex mutex;
  /// The end of each block, by its start.
  std::map<uint64_t, uint64_t> blocks;
  std::deque<uint64_t> oldestFirst;
};

/// Never destroyed: threads run on while the process exits.
Handles &handles() {
  static auto *const instance = new Handles;
  return *instance;
}

} // namespace

void add(uint64_t start, uint64_t end) {
  for (uint64_t base = start / kGranule * kGranule; base < end; base += kGranule) {
    const auto from = static_cast<uint32_t>(std::max(start, base) - base);
    const auto to = static_cast<uint32_t>(std::min(end - base, kGranule));
    std::atomic<Extent> &extent = extents[base / kGranule];
    Extent old = extent;
    while (!extent.compare_exchange_weak(
        old, {old.end != 0 ? std::min(old.start, from) : from, std::max(old.end, to)})) {
    }
  }
}

bool contains(uint64_t address) {
  if (address / kGranule >= extents.size())
    return false;
  const Extent extent = extents[address / kGranule];
  return address % kGranule >= extent.start && address % kGranule < extent.end;
}

uint64_t prefixOf(uint64_t region, uint64_t size) {
  uint64_t prefix = 0;
  for (uint64_t offset = 0; offset < size; offset += kGranule)
    if (const Extent extent = extents[(region + offset) / kGranule]; extent.end != 0)
      prefix = offset + extent.end;
  return prefix;
}

void forget(uint64_t region, uint64_t size) {
  std::fill_n(&extents[region / kGranule], size / kGranule, Extent{});
  Handles &all = handles();
  const std::lock_guard guard(all.mutex);
  all.blocks.erase(all.blocks.lower_bound(region), all.blocks.lower_bound(region + size));
}

void addHandle(uint64_t start, uint64_t end) {
  add(start, end + 1);
  Handles &all = handles();
  const std::lock_guard guard(all.mutex);
  if (!all.blocks.try_emplace(start, end).second)
    return;
  all.oldestFirst.push_back(start);
  if (all.oldestFirst.size() > kMostHandles) {
    all.blocks.erase(all.oldestFirst.front());
    all.oldestFirst.pop_front();
  }
}

bool isHandle(uint64_t address) {
  if (!contains(address))
    return false;
  Handles &all = handles();
  const std::lock_guard guard(all.mutex);
  const auto above = all.blocks.upper_bound(address);
  return above != all.blocks.begin() && address <= std::prev(above)->second;
}

} // namespace cheri::stale
