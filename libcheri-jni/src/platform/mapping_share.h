// Linux limits a process's mappings, and a JVM that finds none left dies.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "platform/quota.h"

namespace cheri {

/// One sandbox's part of the three quarters of `vm.max_map_count` that sandboxes may use.
class MappingShare {
public:
  MappingShare() = default;
  ~MappingShare() { process().refund(count_); }
  MappingShare(const MappingShare &) = delete;
  MappingShare &operator=(const MappingShare &) = delete;

  [[nodiscard]] bool take(uint64_t count) {
    if (!process().charge(count))
      return false;
    count_ += count;
    return true;
  }

  void giveBack(uint64_t count) {
    count_ -= count;
    process().refund(count);
  }

private:
  static uint64_t systemLimit() {
    std::array<char, 32> text{};
    if (FILE *file = std::fopen("/proc/sys/vm/max_map_count", "re")) {
      std::fgets(text.data(), text.size(), file);
      std::fclose(file);
    }
    const uint64_t limit = std::strtoull(text.data(), nullptr, 10);
    return limit != 0 ? limit : 65530;
  }

  static Quota &process() {
    static Quota quota(systemLimit() / 4 * 3);
    return quota;
  }

  std::atomic<uint64_t> count_ = 0;
};

} // namespace cheri
