"""`firstMatch` picks the rule that the policy's text means, for any arguments, masks and values."""

import operator
import re

import z3
from proof import ROOT, Proof, call, native, solve_bits

SOURCE = (ROOT / "policy/src/rule.cpp").read_text()
MOST_RULES = MOST_CONDITIONS = 3

MEANINGS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": z3.ULT,
    "<=": z3.ULE,
    ">": z3.UGT,
    ">=": z3.UGE,
}

# The claim reads the rules through these, so that it knows nothing of their layout.
ENTRIES = """
using namespace cheri::policy;
extern "C" {
[[gnu::flatten]] const Rule *entry(const Rule *rules, size_t count, const RuleArguments &values) {
  return firstMatch({rules, count}, values);
}
const Rule *ruleAt(const char *rules, size_t index) {
  return reinterpret_cast<const Rule *>(rules + index * sizeof(Rule));
}
const void *conditionAt(const Rule &rule, size_t index) {
  return reinterpret_cast<const char *>(rule.conditions.data()) + index * sizeof(Condition);
}
const Condition *conditionsEnd(const Rule &rule) { return &*rule.conditions.end(); }
uint64_t argumentOf(const Condition &each, const RuleArguments &all) { return all[each.argument]; }
uint64_t maskOf(const Condition &each) { return each.mask; }
uint64_t valueOf(const Condition &each) { return each.value; }
Comparison comparisonOf(const Condition &each) { return each.comparison; }
}
"""

RULES, COUNT, ARGUMENTS = z3.BitVecs("rules count arguments", 64)


class Policy:
    def __init__(self, source):
        self.module = native(source + ENTRIES, "-fno-unroll-loops")
        # The parser turns an operator into its place in this list.
        self.spellings = re.findall(r'"(.*?)"', re.search(r"kComparisons\{(.*)\}", source)[1])

    def get(self, name, *arguments):
        words = (z3.BitVecVal(each, 64) if isinstance(each, int) else each for each in arguments)
        return call(self.module, name, *words).result

    def holds(self, condition):
        masked = self.get("argumentOf", condition, ARGUMENTS) & self.get("maskOf", condition)
        comparison, value = self.get("comparisonOf", condition), self.get("valueOf", condition)
        return z3.Or(
            [
                z3.And(comparison == index, MEANINGS[spelling](masked, value))
                for index, spelling in enumerate(self.spellings)
            ]
        )

    def picks_the_first_match(self):
        assumptions = [z3.ULE(COUNT, MOST_RULES)]
        expected = z3.BitVecVal(0, 64)
        for index in reversed(range(MOST_RULES)):
            rule = self.get("ruleAt", RULES, index)
            length = z3.BitVec(f"length{index}", 64)
            ends_there = self.get("conditionsEnd", rule) == self.get("conditionAt", rule, length)
            assumptions += [z3.ULE(length, MOST_CONDITIONS), ends_there]
            conditions = [
                z3.Implies(z3.ULT(each, length), self.holds(self.get("conditionAt", rule, each)))
                for each in range(MOST_CONDITIONS)
            ]
            expected = z3.If(z3.And(z3.ULT(index, COUNT), *conditions), rule, expected)
        unroll = max(MOST_RULES, MOST_CONDITIONS)
        run = call(self.module, "entry", RULES, COUNT, ARGUMENTS, unroll=unroll)
        return z3.Implies(z3.And(assumptions), z3.And(run.returned, run.result == expected))


class Rules(Proof):
    solve = staticmethod(solve_bits)

    def test_the_first_rule_whose_conditions_hold_is_picked(self):
        self.prove(Policy(SOURCE).picks_the_first_match())

    def test_an_off_by_one_is_found(self):
        source = self.planted(SOURCE, "masked < condition.value", "masked <= condition.value")
        self.refute(Policy(source).picks_the_first_match())
