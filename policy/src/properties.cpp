#include "properties.h"

#include <algorithm>

#include "cheri/format.h"
#include "cheri/utf8.h"
#include "text.h"

namespace cheri::policy {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void skipBlanks(std::string_view &text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view takeLine(std::string_view &text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

bool endsInEscape(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

void checkCharacters(std::string_view line) {
  while (!line.empty()) {
    const std::optional<char32_t> codePoint = takeCodePoint(line);
    if (!codePoint)
      throw Mistake("this line is not UTF-8; save the file as UTF-8");
    if (isInvisible(*codePoint) && *codePoint != '\t' && *codePoint != '\f')
      throw Mistake("this line holds the invisible character \\u" + hexadecimal(*codePoint, 4) +
                    "; remove it, or write it as that escape if it is meant");
  }
}

char32_t takeHex(std::string_view &text, size_t digits) {
  const std::optional<uint64_t> number = parseNumber(text.substr(0, digits), 16);
  if (text.size() < digits || !number || *number == 0)
    throw Mistake("\\u takes four hexadecimal digits and \\x takes two, which are not all zero");
  text.remove_prefix(digits);
  return static_cast<char32_t>(*number);
}

/// Reads what follows `\u`: one UTF-16 unit, or a surrogate pair as Java writes it.
char32_t takeUnicodeEscape(std::string_view &text) {
  const char32_t high = takeHex(text, 4);
  if (high < 0xd800 || high > 0xdfff)
    return high;
  if (high < 0xdc00 && text.starts_with("\\u")) {
    text.remove_prefix(2);
    if (const char32_t low = takeHex(text, 4); low >= 0xdc00 && low <= 0xdfff)
      return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
  }
  throw Mistake("a \\u escape is half of a surrogate pair; add the other half");
}

/// Reads what follows a backslash. Java drops the backslash of an unknown escape, which would turn
/// a Windows path into another path, so that is a mistake here.
void takeEscape(std::string_view &text, std::string &into) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  if (trim(text).empty())
    throw Mistake("blanks follow the \\ that ends this line; remove them");
  const char kind = text.front();
  text.remove_prefix(1);
  if (kind == 'u')
    appendCodePoint(into, takeUnicodeEscape(text));
  else if (kind == 'x')
    into += static_cast<char>(takeHex(text, 2));
  else if (const size_t index = kLetters.find(kind); index != std::string_view::npos)
    into += kControls[index];
  else if (lowerCase({&kind, 1}).find_first_of("abcdefghijklmnopqrstuvwxyz0123456789") == 0)
    throw Mistake(
        cheri::format("\\{} is not an escape; separate folders with /, and write \\\\ for "
                      "a backslash",
                      std::string(1, kind)));
  else
    into += kind;
}

/// Reads up to the first of `stops` that is not escaped, and drops the blanks at both ends.
Item takeItem(std::string_view &text, std::string_view stops) {
  Item item;
  skipBlanks(text);
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    const char next = text.front();
    text.remove_prefix(1);
    if (next == '\\') {
      takeEscape(text, item.text);
      item.bare.resize(item.text.size(), '_');
    } else {
      item.text += next;
      item.bare += next;
    }
  }
  item.bare.resize(item.bare.find_last_not_of(kBlanks) + 1);
  item.text.resize(item.bare.size());
  return item;
}

/// Refuses what other formats give a meaning to, and a properties file would take literally.
void checkItem(const Item &item) {
  const std::string_view bare = item.bare;
  const auto holds = [&](std::string_view part) { return bare.find(part) != std::string::npos; };
  if (bare.starts_with('#') || holds(" #") || holds("\t#"))
    throw Mistake("a comment must have a line of its own; write \\# for the character");
  if (bare.starts_with('='))
    throw Mistake("there is one = too many before " + quote(item.text.substr(1)));
  for (const std::string_view mark : {"\"", "'", "\u201c", "\u2018"})
    if (bare.starts_with(mark))
      throw Mistake("values take no quotes; remove them from " + quote(item.text));
  if (holds("${") || bare.find_first_of("$~%") == 0)
    throw Mistake("variables and ~ are not expanded; write " + quote(item.text) + " out in full");
}

} // namespace

std::vector<Line> splitLines(std::string_view text) {
  std::vector<Line> lines;
  bool continues = false;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = takeLine(text);
    // Files that were joined together have a mark at the start of each part.
    if (line.starts_with(kByteOrderMark))
      line.remove_prefix(kByteOrderMark.size());
    skipBlanks(line);
    if (!continues) {
      if (line.empty() || line.front() == '#' || line.front() == '!')
        continue;
      lines.push_back({.number = number, .text = {}});
    }
    continues = endsInEscape(line);
    lines.back().text += line.substr(0, line.size() - (continues ? 1 : 0));
  }
  return lines;
}

Property parseProperty(std::string_view line) {
  checkCharacters(line);
  Property property{.key = takeItem(line, "=: \t\f").text, .items = {}};
  skipBlanks(line);
  if (line.empty())
    throw Mistake(quote(property.key) +
                  " has no value; a line reads <sandbox class>.<key> = value");
  if (line.front() == '=' || line.front() == ':')
    line.remove_prefix(1);
  while (!line.empty()) {
    Item item = takeItem(line, ",");
    checkItem(item);
    if (!item.text.empty())
      property.items.push_back(std::move(item));
    line.remove_prefix(std::min<size_t>(line.size(), 1));
  }
  return property;
}

} // namespace cheri::policy
