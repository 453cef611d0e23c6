// The parts of a helper's memory that Java has direct buffers over.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "cheri/process/wire.h"

namespace cheri::process {

/// Those parts outlive the helper, each for as long as a buffer needs it. Thread-safe.
class Loans : public std::enable_shared_from_this<Loans> {
public:
  /// `bytes` are the file's from `offset` on, and `mapping` keeps them mapped.
  [[nodiscard]] std::shared_ptr<const void> lend(uint64_t offset, std::span<std::byte> bytes,
                                                 std::shared_ptr<const void> mapping);
  /// Once the helper has ended: frees all of the file that is neither lent nor `spared`.
  void freeTheRest(int file, wire::Range spared);

private:
  class Loan;

  std::mutex mutex_;
  /// How many buffers touch each granule, by its offset.
  std::map<uint64_t, uint64_t> borrowers_;
  bool hasEnded_ = false;
};

} // namespace cheri::process
