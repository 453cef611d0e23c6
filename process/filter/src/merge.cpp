// Puts a policy's rules ahead of the defaults.

#include <algorithm>
#include <array>
#include <iterator>

#include "cheri/format.h"
#include "cheri/process/call_table.h"

namespace cheri::process {
namespace {

using Cases = std::vector<Case>;

/// The gate's own calls, which a policy can name and a helper never makes. The broker applies the
/// rule on `start_thread`, since only it knows which threads serve Java's.
constexpr std::array<std::string_view, 5> kGateCalls{"start_thread", "find_class", "find_route",
                                                     "name_owner", "owner_has_ended"};

Verdict verdictOf(const policy::Rule &rule) {
  const Verdict::Kind kind = rule.action == policy::Action::Allow  ? Verdict::Kind::Allow
                             : rule.action == policy::Action::Fail ? Verdict::Kind::Refuse
                                                                   : Verdict::Kind::Fault;
  return {kind, rule.error, toString(rule)};
}

/// The policy's rules alone, by call number.
CallTable numberRules(const policy::ClassPolicy &policy) {
  CallTable table;
  for (const auto &[name, rules] : policy.rules) {
    if (name == "start_thread" && !std::ranges::all_of(rules, [](const policy::Rule &rule) {
          return rule.conditions.empty();
        }))
      throw FilterError("in a process, a rule on start_thread can have no condition; remove it");
    if (std::ranges::find(kGateCalls, name) != kGateCalls.end())
      continue;
    const std::optional<uint32_t> call = callNumber(name);
    if (!call)
      throw FilterError(cheri::format(
          "a process can never call {}, so remove the policy's rules on that call", name));
    for (const policy::Rule &rule : rules)
      table.add(*call, rule.conditions, verdictOf(rule));
  }
  return table;
}

/// The outcome of `test` where `known` all hold, if one of them gives its argument's value.
std::optional<bool> outcomeGiven(const std::vector<Test> &known, const Test &test) {
  for (const auto &[condition, width] : known)
    if (condition.argument == test.condition.argument && width == test.width &&
        condition.comparison == policy::Comparison::Equal && condition.mask == UINT64_MAX)
      return test.holds(condition.value);
  return std::nullopt;
}

/// Appends each default under the tests of an `allow`. Leaving out what those tests settle keeps
/// the filter short: a rule on one `ioctl` request need not repeat the defaults of all the others.
void appendAllowed(const Case &allow, const Cases &defaults, const Verdict &otherwise,
                   Cases &merged) {
  for (const Case &each : defaults) {
    Case both{allow.tests, each.verdict};
    both.verdict.rule = allow.verdict.rule;
    bool possible = each.standing != Standing::Fixed;
    for (const Test &test : each.tests) {
      if (const std::optional<bool> outcome = outcomeGiven(allow.tests, test))
        possible = possible && *outcome;
      else
        both.tests.push_back(test);
    }
    if (!possible)
      continue;
    merged.push_back(std::move(both));
    if (merged.back().tests.size() == allow.tests.size())
      return;
  }
  merged.push_back({allow.tests, {otherwise.kind, otherwise.error, allow.verdict.rule}});
}

Cases mergeCall(const Cases &rules, const Cases &defaults, const Verdict &otherwise) {
  Cases merged;
  const auto append = [&](Standing standing) {
    for (const Case &each : defaults)
      if (each.standing == standing)
        merged.push_back({each.tests, each.verdict});
  };
  append(Standing::Fixed);
  for (const Case &rule : rules) {
    if (rule.verdict.kind == Verdict::Kind::Allow)
      appendAllowed(rule, defaults, otherwise, merged);
    else
      merged.push_back(rule);
  }
  append(Standing::Default);

  const auto always = std::ranges::find_if(merged, [](const Case &c) { return c.tests.empty(); });
  if (always != merged.end())
    merged.erase(std::next(always), merged.end());
  return merged;
}

} // namespace

CallTable merge(const CallTable &defaults, const policy::ClassPolicy &policy) {
  CallTable rules = numberRules(policy);
  CallTable merged = defaults;
  for (const auto &[call, cases] : rules.calls)
    merged.calls.try_emplace(call);
  for (auto &[call, cases] : merged.calls)
    cases = mergeCall(rules.calls[call], cases, defaults.otherwise);
  return merged;
}

} // namespace cheri::process
