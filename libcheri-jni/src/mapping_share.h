// Linux limits a process's mappings, and a JVM that finds none left dies.
#pragma once

#include <atomic>
#include <cstdint>
#include <fstream>

#include "quota.h"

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
  static Quota &process() {
    static Quota quota([] {
      uint64_t most = 65530;
      std::ifstream("/proc/sys/vm/max_map_count") >> most;
      return most / 4 * 3;
    }());
    return quota;
  }

  std::atomic<uint64_t> count_ = 0;
};

} // namespace cheri
