// Finds delegated memory by address. Most delegations end before anything looks for one, so they
// are sorted only when something does.
#pragma once

#include <cstdint>
#include <map>
#include <ranges>
#include <vector>

#include "capability/descriptor.h"

namespace cheri {

/// The lock of the shared capabilities guards it.
class DelegationIndex {
public:
  /// Where a delegation is in the index. It stays at one address until it is removed.
  struct Entry {
    uint64_t base = 0;
    uint64_t end = 0;
    Tag tag = 0;
    /// Its place among the unsorted, or `abi::kNone`.
    uint32_t place = abi::kNone;
  };

  void add(Entry &entry) {
    entry.place = unsorted_.size();
    unsorted_.push_back(&entry);
  }

  void remove(const Entry &entry) {
    if (entry.place == abi::kNone) {
      sorted_.erase({entry.base, entry.tag});
      return;
    }
    unsorted_[entry.place] = unsorted_.back();
    unsorted_[entry.place]->place = entry.place;
    unsorted_.pop_back();
  }

  /// The tag of a delegation that holds `address` or ends there, or zero.
  [[nodiscard]] Tag find(uint64_t address) {
    for (Entry *entry : unsorted_) {
      sorted_.emplace(std::pair(entry->base, entry->tag), entry->end);
      entry->place = abi::kNone;
    }
    unsorted_.clear();
    // Delegations overlap when they are slices of one buffer, so the nearest may be too short.
    constexpr size_t kMostOverlaps = 16;
    const std::ranges::subrange below(sorted_.begin(), sorted_.upper_bound({address, UINT32_MAX}));
    for (const auto &[key, end] : below | std::views::reverse | std::views::take(kMostOverlaps))
      if (address <= end)
        return key.second;
    return 0;
  }

private:
  std::vector<Entry *> unsorted_;
  /// From base and tag to end.
  std::map<std::pair<uint64_t, Tag>, uint64_t> sorted_;
};

} // namespace cheri
