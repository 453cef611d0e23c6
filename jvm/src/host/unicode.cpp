#include "host/unicode.h"

#include "cheri/utf8.h"

namespace cheri::jvm {
namespace {

constexpr char32_t kReplacement = 0xfffd;
constexpr char32_t kFirstSupplementary = 0x10000;
constexpr char32_t kHighSurrogate = 0xd800;
constexpr char32_t kLowSurrogate = 0xdc00;

/// Removes one character from the front of `bytes`, or else one byte.
char32_t takeCharacter(std::string_view &bytes) {
  if (const std::optional<char32_t> character = takeCodePoint(bytes, Utf8::Modified))
    return *character;
  bytes.remove_prefix(1);
  return kReplacement;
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
    appendCodePoint(bytes, static_cast<char32_t>(unit), Utf8::Modified);
  return bytes;
}

std::string encodeUtf8(std::u16string_view chars) {
  std::string bytes;
  for (size_t i = 0; i < chars.size(); ++i) {
    auto character = static_cast<char32_t>(chars[i]);
    if ((character & ~0x3ffU) == kHighSurrogate && i + 1 < chars.size() &&
        (chars[i + 1] & ~0x3ffU) == kLowSurrogate)
      character = kFirstSupplementary + ((character & 0x3ff) << 10 | (chars[++i] & 0x3ff));
    appendCodePoint(bytes, character, Utf8::Modified);
  }
  return bytes;
}

} // namespace cheri::jvm
