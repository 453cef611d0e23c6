#include "host/unicode.h"

#include <array>
#include <bit>
#include <cstdint>

namespace cheri::jvm {
namespace {

constexpr char32_t kReplacement = 0xfffd;
constexpr char32_t kFirstSupplementary = 0x10000;
constexpr char32_t kHighSurrogate = 0xd800;
constexpr char32_t kLowSurrogate = 0xdc00;

/// Removes one character from the front of `bytes`.
char32_t takeCharacter(std::string_view &bytes) {
  static constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, kFirstSupplementary};
  const std::string_view sequence = bytes;
  const auto lead = static_cast<uint8_t>(sequence[0]);
  const size_t length = std::countl_one(lead);
  bytes.remove_prefix(1);
  if (length == 0)
    return lead;
  if (length == 1 || length > 4 || length > sequence.size())
    return kReplacement;
  char32_t character = lead & (0x7fU >> length);
  for (const char next : sequence.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return kReplacement;
    character = character << 6 | (next & 0x3f);
  }
  const bool isModifiedNull = length == 2 && character == 0;
  if ((character < kSmallest[length] && !isModifiedNull) || character > 0x10ffff)
    return kReplacement;
  bytes.remove_prefix(length - 1);
  return character;
}

/// Zero takes two bytes.
void append(std::string &bytes, char32_t character) {
  if (character != 0 && character < 0x80) {
    bytes += static_cast<char>(character);
    return;
  }
  const int trailing = 1 + (character >= 0x800) + (character >= kFirstSupplementary);
  bytes += static_cast<char>(0xff80U >> trailing | character >> 6 * trailing);
  for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6)
    bytes += static_cast<char>(0x80 | (character >> shift & 0x3f));
}

} // namespace

std::u16string decodeUtf8(std::string_view bytes) {
  std::u16string chars;
  chars.reserve(bytes.size());
  while (!bytes.empty()) {
    const char32_t character = takeCharacter(bytes);
    if (character < kFirstSupplementary) {
      chars += static_cast<char16_t>(character);
    } else {
      chars += static_cast<char16_t>(kHighSurrogate + ((character - kFirstSupplementary) >> 10));
      chars += static_cast<char16_t>(kLowSurrogate + (character & 0x3ff));
    }
  }
  return chars;
}

std::string encodeModifiedUtf8(std::u16string_view chars) {
  std::string bytes;
  bytes.reserve(chars.size());
  for (const char16_t unit : chars)
    append(bytes, static_cast<char32_t>(unit));
  return bytes;
}

std::string encodeUtf8(std::u16string_view chars) {
  std::string bytes;
  for (size_t i = 0; i < chars.size(); ++i) {
    auto character = static_cast<char32_t>(chars[i]);
    if ((character & ~0x3ffU) == kHighSurrogate && i + 1 < chars.size() &&
        (chars[i + 1] & ~0x3ffU) == kLowSurrogate)
      character = kFirstSupplementary + ((character & 0x3ff) << 10 | (chars[++i] & 0x3ff));
    append(bytes, character);
  }
  return bytes;
}

} // namespace cheri::jvm
