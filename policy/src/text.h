// Small operations on the text of a policy.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cheri::policy {

/// One mistake in a policy. The parser adds the place.
class Mistake : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

inline constexpr std::string_view kBlanks = " \t\f";

/// In lower case, with no prefix, and with at least `digits` digits.
std::string hexadecimal(uint64_t number, int digits);

std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text);

/// Digits and nothing else, in 64 bits.
std::optional<uint64_t> parseNumber(std::string_view text, int base = 10);

/// Control characters, and others that cannot be seen or that reorder a line.
bool isInvisible(char32_t codePoint);

/// The start of `text` in quotes, fit for a message.
std::string quote(std::string_view text);

} // namespace cheri::policy
