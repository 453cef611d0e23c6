#include "merge.h"

#include <immintrin.h>

#include <bit>
#include <cstring>

namespace cheri::process {
namespace {

constexpr size_t kBlock = 64;

/// The bits for the block at `offset`, less those that lie past `size`.
uint64_t bitsAt(std::span<const std::byte> mask, size_t offset, size_t size) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = uint64_t;
  const uint64_t bits = *reinterpret_cast<const volatile Unaligned *>(&mask[offset / 8]);
  return size - offset >= kBlock ? bits : bits & ((uint64_t{1} << (size - offset)) - 1);
}

[[gnu::target("avx512bw")]] void copyMarkedByVectors(std::span<const std::byte> from,
                                                     std::span<const std::byte> mask,
                                                     std::span<std::byte> to) {
  for (size_t offset = 0; offset < to.size(); offset += kBlock)
    if (const uint64_t bits = bitsAt(mask, offset, to.size()); bits != 0)
      _mm512_mask_storeu_epi8(&to[offset], bits, _mm512_maskz_loadu_epi8(bits, &from[offset]));
}

} // namespace

void copyMarkedByBytes(std::span<const std::byte> from, std::span<const std::byte> mask,
                       std::span<std::byte> to) {
  for (size_t offset = 0; offset < to.size(); offset += kBlock) {
    uint64_t bits = bitsAt(mask, offset, to.size());
    for (size_t word = offset; bits != 0; word += 8, bits >>= 8) {
      if (auto marked = static_cast<uint8_t>(bits); marked == UINT8_MAX)
        std::memcpy(&to[word], &from[word], 8);
      else
        for (; marked != 0; marked &= marked - 1)
          to[word + std::countr_zero(marked)] = from[word + std::countr_zero(marked)];
    }
  }
}

void copyMarked(std::span<const std::byte> from, std::span<const std::byte> mask,
                std::span<std::byte> to) {
  (__builtin_cpu_supports("avx512bw") ? copyMarkedByVectors : copyMarkedByBytes)(from, mask, to);
}

} // namespace cheri::process
