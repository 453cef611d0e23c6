// Addresses as numbers, and words that threads share without a lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace cheri {

inline constexpr uint64_t kPage = 4096;

/// The bounds check, for any `size`.
constexpr bool covers(uint64_t base, uint64_t end, uint64_t address, uint64_t size) {
  return address >= base && address <= end && size <= end - address;
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}
constexpr uint64_t alignDown(uint64_t value, uint64_t alignment) {
  return value & ~(alignment - 1);
}

template <typename T = std::byte> T *at(uint64_t address) { return reinterpret_cast<T *>(address); }
inline uint64_t addressOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }

/// Plain moves on x86-64, which the compiler neither splits, repeats nor reorders.
template <typename T> T peek(const T &shared) { return __atomic_load_n(&shared, __ATOMIC_ACQUIRE); }
template <typename T> void poke(T &shared, std::type_identity_t<T> value) {
  __atomic_store_n(&shared, value, __ATOMIC_RELEASE);
}

} // namespace cheri
