// A sandbox can lend a mapping of a file, and the file can then shrink under the borrower.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace cheri {

/// Whether any sandbox has lent part of a file.
[[nodiscard]] bool anyFileIsLent();

/// Comes before a sandbox cuts the host's open `file` down to `size` bytes. Saves what is lent
/// beyond that, for borrowers that cannot survive the loss. False if that would be too much, or if
/// lent bytes in the new last page would turn to zeroes.
[[nodiscard]] bool saveLentBytes(int file, uint64_t size);

/// Maps part of a regular file shared and read-only, where the host survives its shrinking. Null
/// on failure, with `errno` set.
[[nodiscard]] std::shared_ptr<std::byte> viewFile(int file, uint64_t offset, uint64_t size);
/// The address space that such a view takes, for a size of at most 2^63.
[[nodiscard]] uint64_t roomForView(uint64_t size);

/// Has the first chance at a `SIGBUS` outside sandboxed code, and says whether it has dealt with
/// it.
using BusErrorHandler = bool (*)(siginfo_t *info, void *context);
void setBusErrorHandler(BusErrorHandler handler);

} // namespace cheri
