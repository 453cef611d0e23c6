// The little of `std::format` that messages need; Debian 12's C++ library has none of it.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

namespace cheri {

/// Replaces each `{}` with the next value, and each `{:#x}` with it in hexadecimal.
template <typename... Values>
std::string format(std::string_view pattern, const Values &...values) {
  std::ostringstream text;
  const auto put = [&](const auto &value) {
    const size_t open = pattern.find('{');
    const size_t close = pattern.find('}', open);
    const bool hexadecimal = close > open + 1;
    text << pattern.substr(0, open) << (hexadecimal ? "0x" : "")
         << (hexadecimal ? std::hex : std::dec) << value;
    pattern.remove_prefix(close + 1);
  };
  text.imbue(std::locale::classic());
  (put(values), ...);
  text << pattern;
  return text.str();
}

} // namespace cheri
