// The instruction that calls Linux.
#pragma once

#include <array>

namespace cheri {

/// Gives the result, or minus an error's number. Inline, because each return that follows a system
/// call is slow.
[[gnu::always_inline]] inline long systemCall(long number, const std::array<long, 6> &arguments) {
  const auto [first, second, third, r10, r8, r9] = arguments;
  register long fourth asm("r10") = r10;
  register long fifth asm("r8") = r8;
  register long sixth asm("r9") = r9;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

} // namespace cheri
