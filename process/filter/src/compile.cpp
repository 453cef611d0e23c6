// Compiles a table to classic BPF. Nothing here is trusted: check.cpp judges the result.

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <span>

#include "cheri/format.h"
#include "translation.h"

namespace cheri::process {
namespace {

/// An instruction, counted from the filter's end.
using Label = size_t;

/// Writes a filter from its end to its start. BPF jumps only forwards, so each target is known.
class Assembler {
public:
  Label ret(uint32_t action) {
    const auto found = returns_.find(action);
    return found != returns_.end() ? found->second
                                   : returns_[action] = emit(BPF_RET | BPF_K, action);
  }

  Label load(uint32_t offset, uint32_t mask, Label next) {
    if (next != code_.size() - 1)
      jump(next);
    if (mask != UINT32_MAX)
      emit(BPF_ALU | BPF_AND | BPF_K, mask);
    return emit(BPF_LD | BPF_W | BPF_ABS, offset);
  }

  Label branch(uint16_t operation, uint32_t operand, Label ifTrue, Label ifFalse) {
    // The second may add a step, which puts the first one further off.
    ifTrue = within(UINT8_MAX - 1, ifTrue);
    ifFalse = within(UINT8_MAX, ifFalse);
    return emit(BPF_JMP | operation | BPF_K, operand, distance(ifTrue), distance(ifFalse));
  }

  [[nodiscard]] size_t size() const { return code_.size(); }
  [[nodiscard]] size_t position(Label label) const { return code_.size() - 1 - label; }
  [[nodiscard]] std::vector<sock_filter> finish() const { return {code_.rbegin(), code_.rend()}; }

private:
  [[nodiscard]] uint32_t distance(Label target) const { return position(target); }

  Label emit(uint16_t code, uint32_t operand, uint8_t ifTrue = 0, uint8_t ifFalse = 0) {
    code_.push_back({code, ifTrue, ifFalse, operand});
    return code_.size() - 1;
  }

  Label jump(Label target) {
    const sock_filter there = code_[target];
    return BPF_CLASS(there.code) == BPF_RET ? emit(there.code, there.k)
                                            : emit(BPF_JMP | BPF_JA, distance(target));
  }

  /// A branch has eight bits for each distance, so it reaches a far target through a nearer step.
  Label within(uint32_t reach, Label target) {
    Label &step = steps_.try_emplace(target, target).first->second;
    if (distance(step) > reach)
      step = jump(target);
    return step;
  }

  std::vector<sock_filter> code_;
  std::map<uint32_t, Label> returns_;
  /// The nearest instruction that leads to each target.
  std::map<Label, Label> steps_;
};

/// Where to go if a number is below, at or above another.
struct Targets {
  Label less, equal, greater;

  [[nodiscard]] Label pick(uint32_t left, uint32_t right) const {
    return left < right ? less : left == right ? equal : greater;
  }
};

Targets targetsOf(policy::Comparison comparison, Label pass, Label fail) {
  switch (comparison) {
  case policy::Comparison::Equal:
    return {fail, pass, fail};
  case policy::Comparison::NotEqual:
    return {pass, fail, pass};
  case policy::Comparison::Less:
    return {pass, fail, fail};
  case policy::Comparison::LessOrEqual:
    return {pass, pass, fail};
  case policy::Comparison::Greater:
    return {fail, fail, pass};
  case policy::Comparison::GreaterOrEqual:
    break;
  }
  return {fail, pass, pass};
}

class Compiler {
public:
  explicit Compiler(const CallTable &table) : table_(table) {}

  Translation run() {
    const Label kill = out_.ret(SECCOMP_RET_KILL_PROCESS);
    std::vector<Run> runs{{0, verdict(table_.otherwise)}};
    const auto startRun = [&](uint32_t first, Label code) {
      if (runs.back().first == first)
        runs.pop_back();
      if (runs.empty() || runs.back().code != code)
        runs.push_back({first, code});
    };
    for (const auto &[number, cases] : table_.calls) {
      startRun(number, call(cases, result_.starts[number]));
      startRun(number + 1, verdict(table_.otherwise));
    }
    startRun(CallTable::kNumberLimit, kill);

    // Linux skips the filter for a call that it sees allowed with no load of an argument.
    const Label native = out_.load(offsetof(seccomp_data, nr), UINT32_MAX, search(runs));
    out_.load(offsetof(seccomp_data, arch), UINT32_MAX,
              out_.branch(BPF_JEQ, AUDIT_ARCH_X86_64, native, kill));
    if (out_.size() > BPF_MAXINSNS)
      refuseLength();

    result_.instructions = out_.finish();
    for (auto &[number, cases] : result_.starts)
      for (std::vector<size_t> &tests : cases)
        for (size_t &start : tests)
          start = out_.position(start);
    return std::move(result_);
  }

private:
  /// The calls from `first` up to the next run share their code.
  struct Run {
    uint32_t first;
    Label code;
  };

  Label search(std::span<const Run> runs) {
    if (runs.size() == 1)
      return runs[0].code;
    const size_t middle = runs.size() / 2;
    const Label upper = search(runs.subspan(middle));
    const Label lower = search(runs.first(middle));
    return out_.branch(BPF_JGE, runs[middle].first, upper, lower);
  }

  Label verdict(const Verdict &verdict) {
    if (verdict.kind == Verdict::Kind::Errno)
      return out_.ret(SECCOMP_RET_ERRNO | static_cast<uint32_t>(verdict.error));
    return out_.ret(verdict.kind == Verdict::Kind::Allow ? SECCOMP_RET_ALLOW
                                                         : SECCOMP_RET_USER_NOTIF);
  }

  Label call(const std::vector<Case> &cases, std::vector<std::vector<Label>> &starts) {
    starts.resize(cases.size());
    Label nextCase = verdict(table_.otherwise);
    for (size_t index = cases.size(); index-- > 0;) {
      const std::vector<Test> &tests = cases[index].tests;
      starts[index].resize(tests.size());
      Label next = verdict(cases[index].verdict);
      for (size_t each = tests.size(); each-- > 0;)
        starts[index][each] = next = test(tests[each], next, nextCase);
      nextCase = next;
    }
    return nextCase;
  }

  /// BPF has 32-bit words. The high halves decide, unless they are equal.
  Label test(const Test &test, Label pass, Label fail) {
    const auto &[argument, comparison, mask, value] = test.condition;
    const Targets targets = targetsOf(comparison, pass, fail);
    const uint32_t low = offsetof(seccomp_data, args) + (argument * sizeof(uint64_t));
    const uint32_t lowMask = test.width == Width::Short ? mask & UINT16_MAX : mask;
    const uint32_t highMask = mask >> 32;
    const uint32_t lowValue = value;
    const uint32_t highValue = value >> 32;
    const auto lowHalf = [&] { return compare(low, lowMask, lowValue, targets); };

    if (test.width == Width::Long) {
      const Label equal = (highValue & ~highMask) == 0 ? lowHalf() : targets.less;
      return compare(low + 4, highMask, highValue, {targets.less, equal, targets.greater});
    }
    const auto withHighHalf = [&](uint32_t high) {
      return high == highValue ? lowHalf() : targets.pick(high, highValue);
    };
    if (test.width != Width::Int || highMask == 0)
      return withHighHalf(0);

    constexpr uint32_t kSign = 0x80000000;
    // If the low halves are equal then so are the signs, and with them the high halves.
    if (targets.less == targets.greater && (lowMask & kSign) != 0)
      return withHighHalf((lowValue & kSign) != 0 ? highMask : 0);
    const Label negative = withHighHalf(highMask);
    const Label positive = withHighHalf(0);
    if (negative == positive)
      return positive;
    return out_.load(low, UINT32_MAX, out_.branch(BPF_JSET, kSign, negative, positive));
  }

  Label compare(uint32_t offset, uint32_t mask, uint32_t value, Targets to) {
    if (mask == 0 || (to.less == to.equal && to.equal == to.greater))
      return to.pick(0, value);
    if (to.less == to.greater || value == 0)
      return out_.load(offset, mask, out_.branch(BPF_JEQ, value, to.equal, to.greater));
    if (to.equal == to.greater)
      return out_.load(offset, mask, out_.branch(BPF_JGE, value, to.greater, to.less));
    const Label rest =
        to.equal == to.less ? to.less : out_.branch(BPF_JEQ, value, to.equal, to.less);
    return out_.load(offset, mask, out_.branch(BPF_JGT, value, to.greater, rest));
  }

  [[noreturn]] void refuseLength() const {
    const auto most = std::ranges::max_element(table_.calls, {}, [](const auto &call) {
      size_t tests = 0;
      for (const Case &each : call.second)
        tests += each.tests.size();
      return tests;
    });
    throw FilterError(cheri::format(
        "the policy's rules need a seccomp filter of {} instructions, but Linux takes at most {}; "
        "use fewer rules, starting with those on {}",
        out_.size(), BPF_MAXINSNS, callName(most->first)));
  }

  const CallTable &table_;
  Assembler out_;
  Translation result_;
};

} // namespace

Translation compile(const CallTable &table) { return Compiler(table).run(); }

} // namespace cheri::process
