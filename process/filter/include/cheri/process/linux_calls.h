// The system calls of x86-64 Linux: their names, and how much of each argument Linux reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cheri::process {

/// Linux ignores the rest of an argument's register, so a rule must ignore it too.
enum class Width : uint8_t {
  Long,     ///< All 64 bits.
  Int,      ///< The low 32 bits, sign-extended.
  Unsigned, ///< The low 32 bits.
  Short,    ///< The low 16 bits, as of a file's mode.
};

/// The number that rules see in a register.
uint64_t widen(uint64_t word, Width width);

/// Gives nothing if the call is unknown, or has no such argument.
std::optional<Width> argumentWidth(uint32_t call, size_t argument);

std::optional<uint32_t> callNumber(std::string_view name);
/// An unknown call is `system call N`.
std::string callName(uint32_t call);

} // namespace cheri::process
