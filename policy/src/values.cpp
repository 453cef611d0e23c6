#include "values.h"

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <span>

#include "cheri/format.h"
#include "text.h"

namespace cheri::policy {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct Unit {
  std::string_view name;
  uint64_t scale;
};

/// A number such as `2` or `1.5`, then one of `units`. Three decimals could be a group of
/// thousands, so there are at most two.
std::optional<uint64_t> parseQuantity(std::string_view text, std::span<const Unit> units) {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto unit =
      std::ranges::find(units, lowerCase(trim(text.substr(number.size()))), &Unit::name);
  const size_t point = std::min(number.find('.'), number.size());
  std::string decimals(number.substr(std::min(point + 1, number.size())));
  if (unit == units.end() || decimals.size() > 2)
    return std::nullopt;
  decimals.resize(2, '0');
  const std::optional<uint64_t> whole = parseNumber(number.substr(0, point));
  const std::optional<uint64_t> hundredths = parseNumber(decimals);
  if (!whole || !hundredths || *whole >= INT64_MAX / unit->scale)
    return std::nullopt;
  return (*whole * unit->scale) + (*hundredths * unit->scale / 100);
}

bool isIdentifier(std::string_view name) {
  const auto isPart = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           letter == '$' || static_cast<uint8_t>(letter) >= 0x80;
  };
  return !name.empty() && name.find_first_of(kDigits) != 0 &&
         std::ranges::all_of(lowerCase(name), isPart);
}

bool isQualifiedName(std::string_view name) {
  for (size_t dot = 0; (dot = name.find('.')) != std::string_view::npos;
       name.remove_prefix(dot + 1))
    if (!isIdentifier(name.substr(0, dot)))
      return false;
  return isIdentifier(name);
}

} // namespace

uint64_t parseSize(std::string_view text) {
  constexpr uint64_t kKiB = 1024;
  constexpr uint64_t kMiB = kKiB * kKiB;
  constexpr uint64_t kGiB = kMiB * kKiB;
  constexpr auto kUnits = std::to_array<Unit>({{"", 1},
                                               {"b", 1},
                                               {"k", kKiB},
                                               {"kb", kKiB},
                                               {"kib", kKiB},
                                               {"m", kMiB},
                                               {"mb", kMiB},
                                               {"mib", kMiB},
                                               {"g", kGiB},
                                               {"gb", kGiB},
                                               {"gib", kGiB}});
  const std::optional<uint64_t> size = parseQuantity(text, kUnits);
  if (!size)
    throw Mistake(quote(text) + " is not a size; write one such as 512k, 64m or 2g");
  if (*size < 64 * kKiB)
    throw Mistake(quote(text) + " is less than the least size, 64k; add a unit: k, m or g");
  return *size;
}

std::chrono::nanoseconds parseDuration(std::string_view text) {
  constexpr uint64_t kSecond = 1'000'000'000;
  constexpr auto kUnits = std::to_array<Unit>({{"ms", kSecond / 1000},
                                               {"s", kSecond},
                                               {"m", 60 * kSecond},
                                               {"min", 60 * kSecond},
                                               {"h", 3600 * kSecond}});
  constexpr uint64_t kYear = kSecond * 3600 * 24 * 365;
  if (lowerCase(text) == "none")
    return {};
  const std::optional<uint64_t> time = parseQuantity(text, kUnits);
  if (!time || *time == 0 || *time > kYear)
    throw Mistake(quote(text) + " is not a time above zero and up to a year; write one with its "
                                "unit, such as 500ms, 2s, 5min or 1h, or write none");
  return std::chrono::nanoseconds(*time);
}

uint32_t parseCount(std::string_view text, uint32_t least, uint32_t most) {
  const std::optional<uint64_t> count = parseNumber(text);
  if (!count || *count < least || *count > most)
    throw Mistake(
        cheri::format("{} is not a whole number from {} to {}", quote(text), least, most));
  return static_cast<uint32_t>(*count);
}

std::string parsePath(const Item &item) {
  const std::string_view bare = item.bare;
  const auto holds = [&](std::string_view part) { return bare.find(part) != std::string::npos; };
  if (holds("*") || bare.ends_with("/-"))
    throw Mistake(quote(item.text) + " has a wildcard; name a folder, which grants all below it");
  if (holds(";") || holds(":/") || holds(" /") || holds("\t/"))
    throw Mistake(quote(item.text) + " is not one plain path; separate paths with commas, or put "
                                     "\\ before a ; or : or blank that is part of a name");
  if (item.text.size() >= PATH_MAX)
    throw Mistake(quote(item.text) + " is longer than any path that Linux accepts");
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(item.text, error);
  if (error)
    throw Mistake(quote(item.text) + " is relative, and there is no working directory");
  return path;
}

std::string parseVariable(const Item &item) {
  const size_t equals = std::min(item.text.find('='), item.text.size());
  const std::string_view name = trim(std::string_view(item.text).substr(0, equals));
  if (!isIdentifier(name))
    throw Mistake(quote(item.text) + " is neither NAME nor NAME=value");
  if (equals == item.text.size())
    return item.text;
  const size_t value = std::min(item.bare.find_first_not_of(kBlanks, equals + 1), item.text.size());
  return std::string(name) + "=" + item.text.substr(value);
}

std::string parseJavaGrant(const Item &item) {
  std::string_view name = item.text;
  bool valid = true;
  if (const size_t hash = name.find('#'); hash != std::string_view::npos) {
    const std::string_view member = name.substr(hash + 1);
    valid = member == "<init>" || member == "<define>" || isIdentifier(member);
    name = name.substr(0, hash);
  } else if (name.ends_with(".*")) {
    name.remove_suffix(2);
  }
  if (!valid || !isQualifiedName(name))
    throw Mistake(quote(item.text) + " names nothing in Java; write a package as a.b.*, a class as "
                                     "a.b.Class, or a member as a.b.Class#member");
  return item.text;
}

std::string parseAllocator(const Item &item) {
  std::string_view name = item.text;
  if (name.ends_with(".*"))
    name.remove_suffix(2);
  if (!isQualifiedName(name))
    throw Mistake(quote(item.text) + " names nothing in Java; write packages as a.b.*, or a class "
                                     "as a.b.Class");
  return item.text;
}

std::string parseLibraryName(const Item &item) {
  if (item.text.find_first_of("*/") != std::string::npos || item.text.ends_with(".so"))
    throw Mistake(quote(item.text) + " is not the name of a library; that of libsum.so is sum");
  return item.text;
}

std::string parseLibrary(const Item &item) {
  if (item.text.find('/') != std::string::npos)
    throw Mistake(quote(item.text) + " has a folder; write only the file's name, such as libx*.so");
  return item.text;
}

} // namespace cheri::policy
