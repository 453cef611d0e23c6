// Seeded random defaults, policies and calls, with the verdict that the manual promises for each.
#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>

#include "cheri/process/filter.h"

namespace cheri::process {

struct Invocation {
  uint32_t call;
  policy::RuleArguments words;
};

class RandomRules {
public:
  /// `mostRules` bounds the rules and the defaults of each call.
  RandomRules(uint64_t seed, size_t mostRules) : random_(seed) {
    for (uint64_t &number : numbers_)
      number = half() << 32 | half();
    numbers_[0] = static_cast<int32_t>(half());
    numbers_[1] = half();
    numbers_[2] = static_cast<uint16_t>(half());

    defaults.otherwise = Verdict::deny(ENOSYS);
    for (const uint32_t call : kCalls) {
      for (size_t count = below(std::min<size_t>(mostRules, 4) + 1); count > 0; --count) {
        const std::array verdicts{Verdict::allow(), Verdict::broker(), Verdict::fail(error()),
                                  Verdict::deny(error())};
        const std::array standings{Standing::Default, Standing::Default, Standing::ByRule,
                                   Standing::Fixed};
        defaults.add(call, conditions(call), pick(verdicts), pick(standings));
      }
      for (size_t count = below(mostRules + 1); count > 0; --count) {
        const auto action = static_cast<policy::Action>(below(3));
        policy.rules[callName(call)].push_back(
            {action, action == policy::Action::Fail ? error() : 0, conditions(call)});
      }
    }
  }

  /// Its arguments lie at or beside the rules' numbers, and some have junk in their high bits.
  Invocation invocation() {
    Invocation made{pick(kCalls), {}};
    if (below(10) == 0)
      made.call = below(2) == 0 ? made.call + 1 : 1000 + below(CallTable::kNumberLimit - 1000);
    for (uint64_t &word : made.words) {
      word = pick(numbers_) + pick(std::array{0, 0, 0, 1, -1});
      if (below(3) == 0)
        word ^= random_() << pick(std::array{16, 32, 32, 63});
    }
    return made;
  }

  /// Works from the policy and the defaults as they were written, as the gate does.
  [[nodiscard]] Verdict expected(const Invocation &made) const {
    policy::RuleArguments seen{};
    for (size_t index = 0; index < seen.size(); ++index)
      seen[index] = widen(made.words[index], argumentWidth(made.call, index).value_or(Width::Long));
    const auto firstDefault = [&](std::initializer_list<Standing> standings) -> const Verdict * {
      const auto holds = [&](const Test &test) {
        return policy::holds(test.condition, seen[test.condition.argument]);
      };
      if (defaults.calls.contains(made.call))
        for (const Case &each : defaults.calls.at(made.call))
          if (std::ranges::count(standings, each.standing) > 0 &&
              std::ranges::all_of(each.tests, holds))
            return &each.verdict;
      return nullptr;
    };
    if (const Verdict *fixed = firstDefault({Standing::Fixed}))
      return *fixed;

    const auto rules = policy.rules.find(callName(made.call));
    const policy::Rule *rule =
        rules != policy.rules.end() ? policy::firstMatch(rules->second, seen) : nullptr;
    if (rule != nullptr && rule->action != policy::Action::Allow)
      return {rule->action == policy::Action::Fail ? Verdict::Kind::Refuse : Verdict::Kind::Fault,
              rule->error, toString(*rule)};
    const Verdict *found = rule != nullptr ? firstDefault({Standing::Default, Standing::ByRule})
                                           : firstDefault({Standing::Default});
    Verdict verdict = found != nullptr ? *found : defaults.otherwise;
    verdict.rule = rule != nullptr ? toString(*rule) : "";
    return verdict;
  }

  CallTable defaults;
  policy::ClassPolicy policy;

private:
  /// Between them they have every width, all six arguments, and numbers that are neighbours.
  static constexpr std::array<uint32_t, 7> kCalls{SYS_read,   SYS_write, SYS_mmap,      SYS_ioctl,
                                                  SYS_openat, SYS_futex, SYS_faccessat2};

  uint64_t below(uint64_t limit) { return random_() % limit; }
  template <typename T, size_t kSize> T pick(const std::array<T, kSize> &all) {
    return all[below(kSize)];
  }
  int error() { return 1 + static_cast<int>(below(EHWPOISON)); }

  uint64_t half() {
    return pick(std::array<uint64_t, 8>{0, 1, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff,
                                        random_() >> 32, random_() >> 48});
  }

  std::vector<policy::Condition> conditions(uint32_t call) {
    size_t arity = 0;
    while (argumentWidth(call, arity))
      ++arity;
    std::vector<policy::Condition> all(below(30) == 0 ? 0 : 1 + below(3));
    for (policy::Condition &each : all) {
      each.argument = below(arity);
      each.comparison = static_cast<policy::Comparison>(below(2) == 0 ? 0 : below(6));
      each.mask = below(3) == 0 ? half() << 32 | half() : UINT64_MAX;
      each.value = pick(numbers_) & (below(8) == 0 ? UINT64_MAX : each.mask);
    }
    return all;
  }

  std::mt19937_64 random_;
  /// They are few, so that rules overlap and calls meet them.
  std::array<uint64_t, 5> numbers_{};
};

/// The message of the `FilterError` that `action` throws.
template <typename Action> std::string refusalOf(const Action &action) {
  try {
    action();
  } catch (const FilterError &error) {
    return error.what();
  }
  return "no refusal";
}

} // namespace cheri::process
