// Small operations on the text of a policy.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cheri::kernel {

/// One mistake in a policy. The parser adds the place.
class Mistake : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

inline constexpr std::string_view kBlanks = " \t\f";

std::string composeFrom(std::string_view pattern, std::initializer_list<std::string> values);

/// Puts each value, a number or text, in the place of the next `{}`.
template <typename... Values>
std::string compose(std::string_view pattern, const Values &...values) {
  const auto text = []<typename Value>(const Value &value) {
    if constexpr (std::is_integral_v<Value>)
      return std::to_string(value);
    else
      return std::string(value);
  };
  return composeFrom(pattern, {text(values)...});
}

/// In lower case, with no prefix, and with at least `digits` digits.
std::string hexadecimal(uint64_t number, int digits = 1);

std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text);

/// Digits and nothing else, in 64 bits.
std::optional<uint64_t> parseNumber(std::string_view text, int base = 10);

/// Removes the UTF-8 sequence that `text` starts with. A malformed one is left in place.
std::optional<char32_t> takeCodePoint(std::string_view &text);
void appendCodePoint(std::string &text, char32_t codePoint);

/// Control characters, and others that cannot be seen or that reorder a line.
bool isInvisible(char32_t codePoint);

/// The start of `text` in quotes, fit for a message.
std::string quote(std::string_view text);

} // namespace cheri::kernel
