// The checker refuses a wrong filter. tests/proofs/test_filters.py compares it with Z3.

#include <gtest/gtest.h>
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "random_rules.h"
#include "translation.h"

namespace cheri::process {
namespace {

CallTable refusingRead(policy::Condition condition, Width width) {
  CallTable table{{}, Verdict::allow()};
  table.calls[SYS_read].push_back({{{condition, width}}, Verdict::fail(EIO)});
  return table;
}

bool failsItsCheck(const CallTable &table, const Translation &translation) {
  return refusalOf([&] { check(table, translation); }).find("failed its check") !=
         std::string::npos;
}

TEST(Check, FindsAFilterThatIsWrongForOneArgumentInAll) {
  constexpr uint64_t kValue = 0x123456789abcdef0;
  const CallTable table = refusingRead({0, policy::Comparison::Less, ~0ULL, kValue}, Width::Long);
  EXPECT_FALSE(failsItsCheck(table, compile(table)));
  const CallTable beside =
      refusingRead({0, policy::Comparison::LessOrEqual, ~0ULL, kValue}, Width::Long);
  EXPECT_TRUE(failsItsCheck(table, compile(beside)));
}

TEST(Check, FindsAFilterThatReadsTheWrongWidth) {
  const policy::Condition large{0, policy::Comparison::Greater, ~0ULL, 0x80000000};
  const std::array widths{Width::Long, Width::Int, Width::Unsigned, Width::Short};
  for (const Width meant : widths)
    for (const Width used : widths)
      EXPECT_EQ(failsItsCheck(refusingRead(large, meant), compile(refusingRead(large, used))),
                meant != used);
}

TEST(Check, DoesNotTrustTheCompilersStarts) {
  const CallTable table = refusingRead({.value = 5}, Width::Long);
  const Translation right = compile(table);
  for (size_t start = 0; start <= right.instructions.size(); ++start) {
    Translation changed = right;
    changed.starts[SYS_read][0][0] = start;
    EXPECT_EQ(failsItsCheck(table, changed), changed.starts != right.starts) << start;
  }
  EXPECT_TRUE(failsItsCheck(table, {right.instructions, {}}));
  EXPECT_TRUE(failsItsCheck(table, {{}, right.starts}));
}

TEST(Check, RefusesATableThatNoFilterCanMean) {
  for (const int error : {0, -1, 4096}) {
    const CallTable table{{}, Verdict::fail(error)};
    EXPECT_TRUE(failsItsCheck(table, compile(table))) << error;
  }
  CallTable table;
  table.add(CallTable::kNumberLimit, {}, Verdict::allow());
  EXPECT_TRUE(failsItsCheck(table, compile(table)));
}

/// Linux runs a filter once for each call with no arguments known, and remembers those allowed.
bool isAlwaysAllowed(const Filter &filter, uint32_t call) {
  uint32_t accumulator = 0;
  for (const sock_filter *at = filter.instructions().data();; ++at) {
    if (at->code == (BPF_RET | BPF_K))
      return at->k == SECCOMP_RET_ALLOW;
    if (at->code == (BPF_LD | BPF_W | BPF_ABS) && at->k <= offsetof(seccomp_data, arch))
      accumulator = at->k == offsetof(seccomp_data, nr) ? call : AUDIT_ARCH_X86_64;
    else if (at->code == (BPF_JMP | BPF_JA))
      at += at->k;
    else if (at->code == (BPF_JMP | BPF_JEQ | BPF_K))
      at += accumulator == at->k ? at->jt : at->jf;
    else if (at->code == (BPF_JMP | BPF_JGE | BPF_K))
      at += accumulator >= at->k ? at->jt : at->jf;
    else
      return false;
  }
}

TEST(Compile, LetsLinuxSkipTheFilterForCallsThatAreAlwaysAllowed) {
  RandomRules random(1, 40);
  random.defaults.add(SYS_close, {}, Verdict::allow());
  random.defaults.add(SYS_pread64, {}, Verdict::allow());
  random.defaults.add(SYS_pwrite64, {}, Verdict::allow());
  random.policy.rules["pread64"] = {{policy::Action::Allow, 0, {{.value = 3}}}};
  random.policy.rules["pwrite64"] = {{policy::Action::Fail, EIO, {{.value = 3}}}};
  const Filter filter(merge(random.defaults, random.policy));
  EXPECT_TRUE(isAlwaysAllowed(filter, SYS_close));
  EXPECT_TRUE(isAlwaysAllowed(filter, SYS_pread64));
  EXPECT_FALSE(isAlwaysAllowed(filter, SYS_pwrite64));
}

TEST(Listing, ShowsEachInstruction) {
  CallTable table = refusingRead({1, policy::Comparison::Equal, 0xff, 3}, Width::Int);
  EXPECT_EQ(Filter(table).listing(), R"(     0  load the ABI
     1  if == x86-64 go to 2, else to 10
     2  load the call's number
     3  if >= 1 (write) go to 4, else to 5
     4  if >= 0x40000000 go to 10, else to 9
     5  load the low half of arg1
     6  mask with 0xff
     7  if == 0x3 go to 8, else to 9
     8  fail with EIO
     9  allow
    10  end the process
)");
}

} // namespace
} // namespace cheri::process
