#include "cheri/policy/rule.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cheri/format.h"
#include "text.h"
#include "values.h"

namespace cheri::policy {
namespace {

/// In the order of `Comparison`.
constexpr std::array<std::string_view, 6> kComparisons{"==", "!=", "<", "<=", ">", ">="};

/// Splits a rule into words and runs of operator characters.
class Tokens {
public:
  explicit Tokens(std::string_view text) : rest_(trim(text)) {}

  /// Empty at the end.
  std::string take() {
    const bool isOperator = rest_.find_first_of("=!<>&") == 0;
    const std::string_view token = rest_.substr(0, isOperator ? rest_.find_first_not_of("=!<>&")
                                                              : rest_.find_first_of("=!<>& \t\f"));
    rest_ = trim(rest_.substr(token.size()));
    return lowerCase(token);
  }

private:
  std::string_view rest_;
};

[[noreturn]] void expected(std::string_view what, std::string_view found) {
  throw Mistake(cheri::format("expected {}, but found {}", what,
                              found.empty() ? "the end of the rule" : quote(found)));
}

int parseError(const std::string &name) {
  for (int error = 1; error <= EHWPOISON; ++error)
    if (const char *known = strerrorname_np(error); known != nullptr && lowerCase(known) == name)
      return error;
  if (name == "enotsup" || name == "ewouldblock")
    return name == "enotsup" ? ENOTSUP : EWOULDBLOCK;
  const std::optional<uint64_t> number = parseNumber(name);
  if (!number || *number == 0 || *number > EHWPOISON)
    expected("an errno such as EPERM", name);
  return static_cast<int>(*number);
}

/// An integer as C writes it.
uint64_t parseInteger(const std::string &token) {
  std::string_view digits = token;
  const bool negative = digits.starts_with('-');
  digits.remove_prefix(negative ? 1 : 0);
  const std::optional<uint64_t> number =
      digits.starts_with("0x") ? parseNumber(digits.substr(2), 16)
                               : parseNumber(digits, digits.starts_with('0') ? 8 : 10);
  if (!number || (negative && *number > uint64_t{1} << 63))
    expected("a 64-bit number such as 3, 0x5401 or 0644", token);
  return negative ? -*number : *number;
}

Condition parseCondition(Tokens &tokens, size_t arity) {
  Condition condition;
  const std::string name = tokens.take();
  const auto index = name.starts_with("arg") ? parseNumber(name.substr(3)) : std::nullopt;
  if (!index || *index >= arity)
    expected(arity == 0 ? "no condition on a call without arguments"
                        : cheri::format("an argument from arg0 to arg{}", arity - 1),
             name);
  condition.argument = static_cast<uint8_t>(*index);

  std::string token = tokens.take();
  if (token == "&") {
    condition.mask = parseInteger(tokens.take());
    token = tokens.take();
  }
  const auto *comparison = std::ranges::find(kComparisons, token);
  if (comparison == kComparisons.end())
    expected("one of == != < <= > >=", token);
  condition.comparison = static_cast<Comparison>(comparison - kComparisons.begin());
  condition.value = parseInteger(tokens.take());
  return condition;
}

} // namespace

Rule parseRule(std::string_view text, size_t arity) {
  Tokens tokens(text);
  Rule rule;
  const std::string action = tokens.take();
  if (action == "fault") {
    rule.action = Action::Fault;
  } else if (action == "deny" || action == "errno") {
    rule.action = Action::Fail;
    rule.error = action == "deny" ? EACCES : parseError(tokens.take());
  } else if (action != "allow") {
    expected("allow, deny, errno NAME or fault", action);
  }

  for (std::string word = tokens.take(); !word.empty(); word = tokens.take()) {
    if (rule.conditions.empty() ? word != "if" : word != "and" && word != "&&")
      expected(rule.conditions.empty() ? "'if', or a comma before the next rule"
                                       : "'and', or a comma before the next rule",
               word);
    rule.conditions.push_back(parseCondition(tokens, arity));
  }
  return rule;
}

bool holds(const Condition &condition, uint64_t argument) {
  const uint64_t masked = argument & condition.mask;
  switch (condition.comparison) {
  case Comparison::Equal:
    return masked == condition.value;
  case Comparison::NotEqual:
    return masked != condition.value;
  case Comparison::Less:
    return masked < condition.value;
  case Comparison::LessOrEqual:
    return masked <= condition.value;
  case Comparison::Greater:
    return masked > condition.value;
  case Comparison::GreaterOrEqual:
    return masked >= condition.value;
  }
  return false;
}

const Rule *firstMatch(std::span<const Rule> rules, const RuleArguments &arguments) {
  for (const Rule &rule : rules)
    if (std::ranges::all_of(rule.conditions, [&](const Condition &each) {
          return holds(each, arguments[each.argument]);
        }))
      return &rule;
  return nullptr;
}

std::string toString(const Rule &rule) {
  std::string text = rule.action == Action::Allow ? "allow" : "fault";
  if (rule.action == Action::Fail) {
    const char *name = strerrorname_np(rule.error);
    text = "errno " + (name != nullptr ? name : std::to_string(rule.error));
  }
  std::string_view joint = "if";
  for (const Condition &condition : rule.conditions) {
    text += cheri::format(" {} arg{}", joint, condition.argument);
    if (condition.mask != UINT64_MAX)
      text += cheri::format(" & {:#x}", condition.mask);
    text += cheri::format(" {} {}", kComparisons[static_cast<size_t>(condition.comparison)],
                          static_cast<int64_t>(condition.value));
    joint = "and";
  }
  return text;
}

} // namespace cheri::policy
