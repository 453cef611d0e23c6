#include "text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>

#include "cheri/policy/policy.h"
#include "cheri/utf8.h"

namespace cheri::policy {
namespace {

/// Writes invisible characters as `\uXXXX`, malformed bytes as `\xXX`, and a backslash before each
/// character of `special`.
std::string escape(std::string_view text, std::string_view special) {
  std::string escaped;
  while (!text.empty()) {
    const char first = text.front();
    const std::optional<char32_t> codePoint = takeCodePoint(text);
    if (!codePoint) {
      escaped += "\\x" + hexadecimal(static_cast<uint8_t>(first), 2);
      text.remove_prefix(1);
    } else if (isInvisible(*codePoint)) {
      escaped += "\\u" + hexadecimal(*codePoint, 4);
    } else {
      if (special.find(first) != std::string_view::npos)
        escaped += '\\';
      appendCodePoint(escaped, *codePoint);
    }
  }
  return escaped;
}

} // namespace

std::string hexadecimal(uint64_t number, int digits) {
  std::array<char, 17> text{};
  std::snprintf(text.data(), text.size(), "%0*lx", digits, number);
  return text.data();
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

std::optional<uint64_t> parseNumber(std::string_view text, int base) {
  uint64_t number = 0;
  const char *first = std::to_address(text.begin());
  const char *last = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(first, last, number, base);
  if (error != std::errc{} || stop != last)
    return std::nullopt;
  return number;
}

bool isInvisible(char32_t codePoint) {
  const auto within = [&](char32_t first, char32_t last) {
    return codePoint >= first && codePoint <= last;
  };
  return codePoint < 0x20 || within(0x7f, 0xa0) || within(0x2000, 0x200f) ||
         within(0x2028, 0x202f) || within(0x205f, 0x2069) || codePoint == 0x3000 ||
         codePoint == 0xfeff;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 200;
  return "'" + escape(text.substr(0, kLongest), "") + (text.size() > kLongest ? "...'" : "'");
}

std::string escapeItem(std::string_view item) {
  std::string escaped = escape(item, "\\,;#\"'$~%*");
  // A path is refused if it looks like two, or like a wildcard of `FilePermission`.
  for (const char *joint : {" /", ":/"})
    for (size_t at = 0; (at = escaped.find(joint, at)) != std::string::npos; at += 3)
      escaped.insert(at, "\\");
  if (escaped.ends_with("/-"))
    escaped.insert(escaped.size() - 1, "\\");
  if (escaped.ends_with(' '))
    escaped.replace(escaped.size() - 1, 1, "\\u0020");
  return escaped.starts_with(' ') ? "\\" + escaped : escaped;
}

} // namespace cheri::policy
