// Writes back only the bytes that a helper changed, since other threads may own the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cheri::process {

/// A mask has a 64-bit word for each 64 bytes, or part of that.
constexpr uint64_t maskSize(uint64_t size) { return (size + 63) / 64 * sizeof(uint64_t); }

/// `from` and `to` have one size. The helper may change `from` and `mask` meanwhile.
void copyMarked(std::span<const std::byte> from, std::span<const std::byte> mask,
                std::span<std::byte> to);
/// The same, for any processor.
void copyMarkedByBytes(std::span<const std::byte> from, std::span<const std::byte> mask,
                       std::span<std::byte> to);

} // namespace cheri::process
