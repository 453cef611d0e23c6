// UTF-8, one character at a time.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cheri {

enum class Utf8 : bool {
  Strict,
  /// Zero may take two bytes, and a surrogate may stand for itself.
  Modified,
};

/// Removes the character that `text`, which is not empty, starts with. A malformed one stays.
inline std::optional<char32_t> takeCodePoint(std::string_view &text, Utf8 dialect = Utf8::Strict) {
  static constexpr std::array<char32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) {
    text.remove_prefix(1);
    return lead;
  }
  if (length == 1 || length > 4 || length > text.size())
    return std::nullopt;
  char32_t codePoint = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return std::nullopt;
    codePoint = (codePoint << 6) | (next & 0x3f);
  }
  const bool isLongZero = length == 2 && codePoint == 0;
  const bool isSurrogate = codePoint >= 0xd800 && codePoint <= 0xdfff;
  const bool isValid = isLongZero || isSurrogate
                           ? dialect == Utf8::Modified && length != 4
                           : codePoint >= kLeastOfLength[length] && codePoint <= 0x10ffff;
  if (!isValid)
    return std::nullopt;
  text.remove_prefix(length);
  return codePoint;
}

inline void appendCodePoint(std::string &text, char32_t codePoint, Utf8 dialect = Utf8::Strict) {
  if (codePoint < 0x80 && (codePoint != 0 || dialect == Utf8::Strict)) {
    text += static_cast<char>(codePoint);
    return;
  }
  const int trailing = 1 + (codePoint >= 0x800 ? 1 : 0) + (codePoint >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xff80U >> trailing) | (codePoint >> (6 * trailing)));
  for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6)
    text += static_cast<char>(0x80 | ((codePoint >> shift) & 0x3f));
}

} // namespace cheri
