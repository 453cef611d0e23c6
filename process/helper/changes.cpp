#include "changes.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace cheri::helper {
namespace {

constexpr size_t kBlock = 64;

/// Another thread may be writing the copy, so each byte of it is read once.
uint64_t updateBlock(const std::byte *copy, std::byte *twin) {
  uint64_t same = 0;
  for (size_t offset = 0; offset < kBlock; offset += sizeof(__m128i)) {
    auto *kept = reinterpret_cast<__m128i *>(twin + offset);
    const __m128i now = _mm_loadu_si128(reinterpret_cast<const __m128i *>(copy + offset));
    same |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(now, _mm_loadu_si128(kept))))
            << offset;
    _mm_storeu_si128(kept, now);
  }
  return ~same;
}

uint64_t updateTail(const std::byte *copy, std::byte *twin, size_t size) {
  uint64_t changed = 0;
  for (size_t offset = 0; offset < size; ++offset) {
    const std::byte now = copy[offset];
    changed |= static_cast<uint64_t>(std::exchange(twin[offset], now) != now) << offset;
  }
  return changed;
}

} // namespace

bool isCanary(const std::byte *bytes, size_t size) {
  return size == 0 ||
         (bytes[0] == std::byte{kCanary} && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

void takeChanges(const std::byte *latest, std::byte *copy, std::byte *twin, size_t size) {
  for (size_t block = 0; block < size; block += kBlock) {
    const size_t end = std::min(block + kBlock, size);
    if (std::memcmp(latest + block, twin + block, end - block) != 0)
      for (size_t offset = block; offset < end; ++offset)
        if (latest[offset] != twin[offset])
          *static_cast<volatile std::byte *>(copy + offset) = twin[offset] = latest[offset];
  }
}

bool sendChanges(Lane &lane, Request request, uint64_t target, uint64_t offset,
                 const std::byte *copy, std::byte *twin, size_t size) {
  // What has not changed at either end is passed over at the speed of `memcmp`.
  constexpr size_t kStride = 1024;
  size_t start = 0;
  while (start < size &&
         std::memcmp(copy + start, twin + start, std::min(kStride, size - start)) == 0)
    start += kStride;
  if (start >= size)
    return true;
  while (size - start > kStride &&
         std::memcmp(copy + size - kStride, twin + size - kStride, kStride) == 0)
    size -= kStride;

  const auto mask =
      std::make_unique_for_overwrite<uint64_t[]>((size - start + kBlock - 1) / kBlock);
  uint64_t *bits = mask.get();
  for (size_t next = start; next < size; next += kBlock)
    *bits++ = size - next >= kBlock ? updateBlock(copy + next, twin + next)
                                    : updateTail(copy + next, twin + next, size - next);
  return lane
      .tryRequest(
          {request,
           {target, offset + start, addressOf(twin + start), size - start, addressOf(mask.get())}})
      .has_value();
}

} // namespace cheri::helper
