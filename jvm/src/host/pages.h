// Gives memory back to Linux while its addresses stay valid.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <span>

namespace cheri::jvm {

/// For memory from `malloc`. Its whole pages then read as zeroes, and the rest is left as it was.
inline void discardPages(std::span<std::byte> memory) {
  constexpr uintptr_t kPage = 4096;
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory.data()) % kPage;
  if (memory.size() >= skipped + kPage)
    madvise(memory.data() + skipped, (memory.size() - skipped) / kPage * kPage, MADV_DONTNEED);
}

} // namespace cheri::jvm
