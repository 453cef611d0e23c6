// The syntax of a policy: that of Java's properties files, in UTF-8, with lists.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cheri::policy {

/// A line that is neither blank nor a comment, with its continuations joined to it.
struct Line {
  size_t number;
  std::string text;
};

/// One of a value's comma-separated items.
struct Item {
  std::string text;
  /// `text` with each escaped character replaced by `_`, so that what remains was typed as it is.
  std::string bare;
};

struct Property {
  std::string key;
  std::vector<Item> items;
};

std::vector<Line> splitLines(std::string_view text);

/// Throws `Mistake`.
Property parseProperty(std::string_view line);

} // namespace cheri::policy
