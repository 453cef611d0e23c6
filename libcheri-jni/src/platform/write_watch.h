// Finds the pages that have been written to, with no help from the code that writes them.
#pragma once

#include <cstdint>
#include <vector>

namespace cheri {

struct AddressRange {
  uint64_t start;
  uint64_t end;
};

/// Linux write-protects the pages, and lifts that by itself at the first store. No signal is
/// raised. It needs version 6.7, and `userfaultfd` for faults in user mode, which takes no
/// privilege.
namespace write_watch {

/// The first call tests it.
bool isAvailable();

/// `pages` are private memory. They are a mapping of their own from now on, and are watched until
/// they are unmapped: to stop would take as long as a sweep. False if Linux refuses.
[[nodiscard]] bool start(AddressRange pages);

/// Adds at least those pages of `range` that have been written since they were last given. The
/// caller then sees every store to them that the next call will not report. False if it failed, and
/// so any page may have been written.
[[nodiscard]] bool takeWritten(AddressRange range, std::vector<AddressRange> &written);
/// The same, but they stay writable, and will be given again.
[[nodiscard]] bool listWritten(AddressRange range, std::vector<AddressRange> &written);

} // namespace write_watch
} // namespace cheri
