// What the loans of one mapping share.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "capability/descriptor.h"
#include "cheri/sandbox.h"

namespace cheri {

class Mappings;

/// Where a mapping's bytes come from.
struct FilePlace {
  dev_t device;
  ino_t inode;
  /// The address that the start of the file would have.
  uint64_t origin;
};

/// While it exists, the mapping's pages keep their contents, even if the sandbox unmaps them.
class MappingLoan {
public:
  MappingLoan(std::weak_ptr<Mappings> lender, std::shared_ptr<const void> ground,
              std::optional<FilePlace> file, Descriptor &descriptor);
  ~MappingLoan();
  MappingLoan(const MappingLoan &) = delete;
  MappingLoan &operator=(const MappingLoan &) = delete;

  void include(uint64_t start, uint64_t size);
  /// Comes before the mapping's descriptor is given up.
  void noteUnmapped();

  /// Puts the saved bytes in place of the page at `address`, which the file no longer has. False if
  /// there are none. Either way the sandbox loses the mapping, since its stores would no longer
  /// reach the file. For a signal handler.
  [[nodiscard]] static bool restore(uint64_t address);

private:
  friend bool saveLentBytes(int file, uint64_t size);

  // These need the lock.

  /// Whether the lent bytes between two offsets in one page of the file are all zero.
  [[nodiscard]] bool lendsOnlyZeroes(uint64_t from, uint64_t to) const;
  [[nodiscard]] bool save(uint64_t start, uint64_t size);

  const std::weak_ptr<Mappings> lender_;
  const std::shared_ptr<const void> ground_;
  const std::optional<FilePlace> file_;

  // The lock of the list of lent files guards these.
  /// Null once the sandbox has unmapped it.
  Descriptor *descriptor_;
  /// All that is lent lies between these.
  uint64_t start_ = UINT64_MAX;
  uint64_t end_ = 0;
  /// Pages by address, but for those of zeroes.
  std::map<uint64_t, std::vector<std::byte>> saved_;
};

} // namespace cheri
