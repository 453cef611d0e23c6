// Checks a filter against its table, for all inputs, by following its paths with unknown values.
//
// The claim for each test is that the code at its start, whatever the accumulator holds, returns
// what the table says from that test onwards. It is true if every path from there reaches the start
// of what the table does next, whose own claim is checked likewise.

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <span>

#include "cheri/format.h"
#include "translation.h"

namespace cheri::process {
namespace {

/// How one number compares with another. A set of orders is their sum.
enum Order : uint8_t { kBelow = 1, kSame = 2, kAbove = 4, kAnyOrder = 7 };

/// In the order of `policy::Comparison`.
constexpr std::array<uint8_t, 6> kOrdersOf{kSame,          kBelow | kAbove, kBelow,
                                           kBelow | kSame, kAbove,          kAbove | kSame};

/// What is known of a register: the order of `widened & mask` to `value` is one of `orders`.
struct Fact {
  Width width;
  uint64_t mask;
  uint64_t value;
  uint8_t orders;

  /// The order of one bit of those two numbers, given that bit of the register and its bit 31.
  [[nodiscard]] Order orderAt(unsigned index, bool bit, bool sign) const {
    const unsigned bits = width == Width::Long ? 64 : width == Width::Short ? 16 : 32;
    const bool widened = index < bits ? bit : width == Width::Int && sign;
    const bool left = widened && (mask >> index & 1) != 0;
    const bool right = (value >> index & 1) != 0;
    return left == right ? kSame : left ? kAbove : kBelow;
  }
};

/// Each test's code has few branches, so this also bounds the time that a wrong filter can take.
constexpr size_t kMostFacts = 6;

/// Whether some register meets all the facts. It chooses bits from the top, and the first bit that
/// differs settles a fact. All that matters of the bits so far is which facts are still open.
bool canAllHold(std::span<const Fact> facts, bool sign) {
  static_assert(kMostFacts <= 6, "each set of open facts is one bit of a uint64_t");
  uint64_t reachable = uint64_t{1} << ((1U << facts.size()) - 1);
  for (unsigned index = 64; index-- > 0 && reachable != 0;) {
    uint64_t next = 0;
    for (const bool bit : {false, true}) {
      if (index == 31 && bit != sign)
        continue;
      unsigned settled = 0;
      unsigned broken = 0;
      for (size_t each = 0; each < facts.size(); ++each) {
        const Order order = facts[each].orderAt(index, bit, sign);
        const bool settles = order != kSame || index == 0;
        settled |= unsigned{settles} << each;
        broken |= unsigned{settles && (facts[each].orders & order) == 0} << each;
      }
      for (uint64_t rest = reachable; rest != 0; rest &= rest - 1)
        if (const unsigned open = __builtin_ctzll(rest); (open & broken) == 0)
          next |= uint64_t{1} << (open & ~settled);
    }
    reachable = next;
  }
  return reachable != 0;
}

/// A place in the filter, after its unconditional jumps. All returns of one action are one place.
struct Place {
  bool returns;
  /// The action, or the instruction's index.
  size_t value;

  bool operator==(const Place &) const = default;
};

/// The 32-bit numbers from `first` to `last`. It is empty if they are the wrong way round.
struct Interval {
  int64_t first = 0;
  int64_t last = UINT32_MAX;

  [[nodiscard]] bool empty() const { return first > last; }
  [[nodiscard]] Interval part(Order order, int64_t value) const {
    return {std::max(first, order == kBelow ? first : value + (order == kAbove ? 1 : 0)),
            std::min(last, order == kAbove ? last : value - (order == kBelow ? 1 : 0))};
  }
};

class Checker {
public:
  Checker(const CallTable &table, const Translation &translation)
      : table_(table), translation_(translation) {}

  void run() {
    require(translation_.instructions.size() <= BPF_MAXINSNS, "it is too long");
    for (const auto &[call, cases] : table_.calls) {
      call_ = call;
      require(call < CallTable::kNumberLimit, "the number is another ABI's");
      entries_.emplace(call, checkCall(cases));
    }
    call_.reset();
    checkDispatch(resolve(0), {}, nullptr);
  }

private:
  static constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  static constexpr Place kKill{true, SECCOMP_RET_KILL_PROCESS};

  /// The inputs that take one path through the search for the call.
  struct Calls {
    Interval abi, number;
  };

  /// One test, and where the table goes after it.
  struct Claim {
    const Test &test;
    Place pass, fail;
  };

  /// The accumulator holds `(register & mask) >> shift`.
  struct Accumulator {
    uint64_t mask;
    unsigned shift;
  };

  void require(bool holds, const char *otherwise) const {
    if (!holds)
      throw FilterError(cheri::format("the seccomp filter{} failed its check, because {}; this is "
                                      "a bug in CHERI JNI, so please report it with the policy",
                                      call_ ? " for " + callName(*call_) : "", otherwise));
  }

  [[nodiscard]] Place resolve(size_t index) const {
    for (;;) {
      require(index < translation_.instructions.size(), "it runs past its end");
      const sock_filter &at = translation_.instructions[index];
      if (at.code == (BPF_RET | BPF_K))
        return {true, at.k};
      if (at.code != (BPF_JMP | BPF_JA))
        return {false, index};
      index += size_t{1} + at.k;
    }
  }

  [[nodiscard]] Place placeOf(const Verdict &verdict) const {
    if (verdict.kind == Verdict::Kind::Allow)
      return {true, SECCOMP_RET_ALLOW};
    if (verdict.kind != Verdict::Kind::Errno)
      return {true, SECCOMP_RET_USER_NOTIF};
    require(verdict.error > 0 && verdict.error <= 4095, "an errno is out of range");
    return {true, SECCOMP_RET_ERRNO + static_cast<size_t>(verdict.error)};
  }

  /// The orders of the accumulator to the operand for which a comparison jumps to `jt`.
  [[nodiscard]] uint8_t ordersTaken(const sock_filter &branch) const {
    if (branch.code == (BPF_JMP | BPF_JEQ | BPF_K))
      return kSame;
    if (branch.code == (BPF_JMP | BPF_JGT | BPF_K))
      return kAbove;
    require(branch.code == (BPF_JMP | BPF_JGE | BPF_K), "it has an unexpected instruction");
    return kSame | kAbove;
  }

  /// Returns the place that gives the call's verdict.
  [[nodiscard]] Place checkCall(const std::vector<Case> &cases) const {
    const auto starts = translation_.starts.find(*call_);
    require(starts != translation_.starts.end() && starts->second.size() == cases.size(),
            "a case has no code");
    Place laterCases = placeOf(table_.otherwise);
    for (size_t index = cases.size(); index-- > 0;) {
      const std::vector<Test> &tests = cases[index].tests;
      require(starts->second[index].size() == tests.size(), "a test has no code");
      Place rest = placeOf(cases[index].verdict);
      for (size_t each = tests.size(); each-- > 0;) {
        require(tests[each].condition.argument < 6, "a test names no argument");
        const Place start = resolve(starts->second[index][each]);
        std::vector<Fact> path;
        checkPaths({tests[each], rest, laterCases}, start, std::nullopt, path);
        rest = start;
      }
      laterCases = rest;
    }
    return laterCases;
  }

  void checkPaths(const Claim &claim, Place place, std::optional<Accumulator> accumulator,
                  std::vector<Fact> &path) const {
    if (place.returns || place == claim.pass || place == claim.fail) {
      require(place == claim.pass || !canGive(path, claim.test, true),
              "a call that meets a test can go the wrong way");
      require(place == claim.fail || !canGive(path, claim.test, false),
              "a call that fails a test can go the wrong way");
      return;
    }
    const sock_filter &at = translation_.instructions[place.value];
    const size_t next = place.value + 1;
    if (at.code == kLoad) {
      const size_t low = offsetof(seccomp_data, args) + (size_t{8} * claim.test.condition.argument);
      require(at.k == low || at.k == low + 4, "a test loads the wrong argument");
      const unsigned shift = at.k == low ? 0 : 32;
      checkPaths(claim, resolve(next), Accumulator{uint64_t{UINT32_MAX} << shift, shift}, path);
      return;
    }
    require(accumulator.has_value(), "a test uses what it has not loaded");
    const uint64_t operand = uint64_t{at.k} << accumulator->shift;
    if (at.code == (BPF_ALU | BPF_AND | BPF_K)) {
      accumulator->mask &= operand;
      checkPaths(claim, resolve(next), accumulator, path);
      return;
    }
    require(path.size() + 1 < kMostFacts, "a test has too many branches");
    path.push_back(at.code == (BPF_JMP | BPF_JSET | BPF_K)
                       ? Fact{Width::Long, accumulator->mask & operand, 0, kAbove}
                       : Fact{Width::Long, accumulator->mask, operand, ordersTaken(at)});
    checkPaths(claim, resolve(next + at.jt), accumulator, path);
    path.back().orders ^= kAnyOrder;
    checkPaths(claim, resolve(next + at.jf), accumulator, path);
    path.pop_back();
  }

  /// Whether some argument takes the path and gives the test that outcome.
  static bool canGive(std::vector<Fact> facts, const Test &test, bool outcome) {
    const uint8_t holding = kOrdersOf.at(static_cast<size_t>(test.condition.comparison));
    facts.push_back({test.width, test.condition.mask, test.condition.value,
                     static_cast<uint8_t>(outcome ? holding : holding ^ kAnyOrder)});
    return canAllHold(facts, false) || canAllHold(facts, true);
  }

  /// Follows the code that reads only the ABI and the call's number. `loaded` is the one of them
  /// that the accumulator holds.
  void checkDispatch(Place place, Calls calls, Interval Calls::*loaded) const {
    const sock_filter *at = place.returns ? nullptr : &translation_.instructions[place.value];
    if (at == nullptr || (at->code == kLoad && at->k >= offsetof(seccomp_data, args))) {
      checkArrival(place, calls);
    } else if (at->code == kLoad) {
      const bool isNumber = at->k == offsetof(seccomp_data, nr);
      require(isNumber || at->k == offsetof(seccomp_data, arch), "it loads the wrong word");
      checkDispatch(resolve(place.value + 1), calls, isNumber ? &Calls::number : &Calls::abi);
    } else {
      require(loaded != nullptr, "it uses what it has not loaded");
      const uint8_t taken = ordersTaken(*at);
      for (const Order order : {kBelow, kSame, kAbove}) {
        Calls part = calls;
        part.*loaded = (calls.*loaded).part(order, at->k);
        if (!(part.*loaded).empty())
          checkDispatch(resolve(place.value + 1 + ((taken & order) != 0 ? at->jt : at->jf)), part,
                        loaded);
      }
    }
  }

  void checkArrival(Place place, const Calls &calls) const {
    const bool isNative = calls.abi.first == AUDIT_ARCH_X86_64 &&
                          calls.abi.last == AUDIT_ARCH_X86_64 &&
                          calls.number.last < CallTable::kNumberLimit;
    const bool isForeign = calls.abi.part(kSame, AUDIT_ARCH_X86_64).empty() ||
                           calls.number.first >= CallTable::kNumberLimit;
    if (!isNative) {
      require(isForeign && place == kKill, "it does not tell another ABI's calls apart");
      return;
    }
    int64_t unlisted = calls.number.last - calls.number.first + 1;
    for (auto entry = entries_.lower_bound(calls.number.first);
         entry != entries_.end() && entry->first <= calls.number.last; ++entry, --unlisted)
      require(place == entry->second, "a call can reach another call's code");
    require(unlisted == 0 || place == placeOf(table_.otherwise),
            "a call that the table does not list can get the wrong verdict");
  }

  const CallTable &table_;
  const Translation &translation_;
  /// The place that is known to give each call's verdict.
  std::map<uint32_t, Place> entries_;
  /// The call being checked, for messages.
  std::optional<uint32_t> call_;
};

} // namespace

void check(const CallTable &table, const Translation &translation) {
  Checker(table, translation).run();
}

} // namespace cheri::process
