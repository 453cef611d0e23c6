#include "cheri/process/call_table.h"

#include <algorithm>

#include "cheri/format.h"

namespace cheri::process {

bool Test::holds(uint64_t word) const { return policy::holds(condition, widen(word, width)); }

void CallTable::add(uint32_t call, const std::vector<policy::Condition> &conditions,
                    Verdict verdict, Standing standing) {
  Case added{{}, std::move(verdict), standing};
  for (const policy::Condition &condition : conditions) {
    const std::optional<Width> width = argumentWidth(call, condition.argument);
    if (!width)
      throw FilterError(cheri::format("a rule on {} tests arg{}, which that call does not have",
                                      callName(call), condition.argument));
    added.tests.push_back({condition, *width});
  }
  calls[call].push_back(std::move(added));
}

const Verdict &CallTable::decide(uint32_t call, const policy::RuleArguments &words) const {
  const auto holds = [&](const Test &test) {
    return test.holds(words.at(test.condition.argument));
  };
  if (const auto found = calls.find(call); found != calls.end())
    for (const Case &each : found->second)
      if (std::ranges::all_of(each.tests, holds))
        return each.verdict;
  return otherwise;
}

} // namespace cheri::process
