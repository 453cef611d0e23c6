// The little of `std::format` that messages need; Debian 12's C++ library has none of it. Streams
// would link 300 KB of locales into every program, and {fmt} 9 would add 85 KB.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace cheri {

/// Replaces each `{}` with the next integer or text, and each `{:#x}` with it in hexadecimal.
template <typename... Values>
std::string format(std::string_view pattern, const Values &...values) {
  std::string text;
  const auto putNumber = [&](auto number, int base) {
    std::array<char, 20> digits{};
    text.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), number, base).ptr);
  };
  const auto put = [&]<typename Value>(const Value &value) {
    const size_t open = pattern.find('{');
    const size_t close = pattern.find('}', open);
    text += pattern.substr(0, open);
    pattern.remove_prefix(close + 1);
    if constexpr (!std::integral<Value> || std::same_as<Value, char>) {
      static_assert(!std::is_enum_v<Value> && !std::floating_point<Value>);
      text += value;
    } else if (close == open + 1) {
      putNumber(value, 10);
    } else {
      text += "0x";
      putNumber(static_cast<std::make_unsigned_t<Value>>(value), 16);
    }
  };
  (put(values), ...);
  return text += pattern;
}

} // namespace cheri
