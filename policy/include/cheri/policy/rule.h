// Rules on system calls, after Jitk's System Call Policy Language.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace cheri::policy {

/// A call's arguments as its handler sees them: an `int` is sign-extended, whatever was passed.
using RuleArguments = std::array<uint64_t, 6>;

enum class Comparison : uint8_t { Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual };

/// `(arguments[argument] & mask) comparison value`, on unsigned numbers.
struct Condition {
  uint8_t argument = 0;
  Comparison comparison = Comparison::Equal;
  uint64_t mask = UINT64_MAX;
  uint64_t value = 0;
};

bool holds(const Condition &condition, uint64_t argument);

enum class Action : uint8_t { Allow, Fail, Fault };

struct Rule {
  Action action = Action::Allow;
  /// The `errno` of `Action::Fail`.
  int error = 0;
  /// All must hold.
  std::vector<Condition> conditions;
};

/// The first rule whose conditions hold, or null.
const Rule *firstMatch(std::span<const Rule> rules, const RuleArguments &arguments);

/// As a policy writes it.
std::string toString(const Rule &rule);

} // namespace cheri::policy
