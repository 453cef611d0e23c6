// A policy's rules narrow the defaults, and never widen them.

#include <gtest/gtest.h>

#include "cheri/kernel/describe.h"
#include "random_rules.h"

namespace cheri::process {
namespace {

std::shared_ptr<const policy::ClassPolicy> parsed(const std::string &text) {
  return policy::Policy::parse(text, "test", kernel::findSystemCall).forClass("a");
}

CallTable someDefaults() {
  CallTable table{{}, Verdict::deny(ENOSYS)};
  table.add(SYS_read, {}, Verdict::allow());
  table.add(SYS_openat, {}, Verdict::broker());
  table.add(SYS_clone, {}, Verdict::broker());
  table.add(SYS_ioctl, {{.argument = 1, .value = 1}}, Verdict::allow(), Standing::ByRule);
  table.add(SYS_ioctl, {{.argument = 1, .value = 2}}, Verdict::fail(ENOTTY));
  table.add(SYS_write, {{.argument = 0, .value = 2}}, Verdict::allow(), Standing::Fixed);
  return table;
}

Verdict::Kind kindUnder(const std::string &text, uint32_t call, policy::RuleArguments words = {}) {
  return merge(someDefaults(), *parsed(text)).decide(call, words).kind;
}

TEST(Merge, AnAllowedCallStillGoesToTheBroker) {
  EXPECT_EQ(kindUnder("a.syscall.openat = allow", SYS_openat), Verdict::Kind::Broker);
}

TEST(Merge, AllowGivesOnlyWhatTheDefaultsOffer) {
  EXPECT_EQ(kindUnder("", SYS_ioctl, {0, 1}), Verdict::Kind::Deny);
  EXPECT_EQ(kindUnder("a.syscall.ioctl = allow", SYS_ioctl, {0, 1}), Verdict::Kind::Allow);
  EXPECT_EQ(kindUnder("a.syscall.ioctl = allow", SYS_ioctl, {0, 2}), Verdict::Kind::Errno);
  EXPECT_EQ(kindUnder("a.syscall.ioctl = allow", SYS_ioctl, {0, 3}), Verdict::Kind::Deny);
  EXPECT_EQ(kindUnder("a.syscall.uname = allow", SYS_uname), Verdict::Kind::Deny);
}

TEST(Merge, ARefusalReachesTheBrokerWithItsRule) {
  const CallTable table =
      merge(someDefaults(), *parsed("a.syscall.read = errno EIO if arg0 == -1, fault"));
  EXPECT_EQ(table.decide(SYS_read, {0x12345678ffffffff}),
            (Verdict{Verdict::Kind::Refuse, EIO, "errno EIO if arg0 == -1"}));
  EXPECT_EQ(table.decide(SYS_read, {3}), (Verdict{Verdict::Kind::Fault, 0, "fault"}));
}

TEST(Merge, NoRuleTakesAwayWhatTheHelperNeeds) {
  EXPECT_EQ(kindUnder("a.syscall.write = fault", SYS_write, {2}), Verdict::Kind::Allow);
  EXPECT_EQ(kindUnder("a.syscall.write = fault", SYS_write, {1}), Verdict::Kind::Fault);
}

TEST(Merge, ARuleOnStartThreadIsLeftToTheBroker) {
  EXPECT_EQ(kindUnder("a.syscall.start_thread = deny", SYS_clone), Verdict::Kind::Broker);
}

TEST(Merge, ARuleThatCannotBeAppliedIsRefused) {
  EXPECT_EQ(refusalOf([] { kindUnder("a.syscall.kill = deny if arg2 == 0", SYS_kill); }),
            "a rule on kill tests arg2, which that call does not have");
  EXPECT_EQ(refusalOf([] { kindUnder("a.syscall.start_thread = deny if arg0 == 0", SYS_clone); }),
            "in a process, a rule on start_thread can have no condition; remove it");
}

TEST(Merge, RandomPoliciesMeanWhatTheyMeanAtTheGate) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomRules random(seed, 6);
    const CallTable table = merge(random.defaults, random.policy);
    for (int count = 0; count < 200; ++count) {
      const Invocation made = random.invocation();
      ASSERT_EQ(table.decide(made.call, made.words), random.expected(made)) << "seed " << seed;
    }
  }
}

TEST(FilterCache, KeepsOneFilterForEachLivePolicy) {
  FilterCache cache(someDefaults());
  auto first = parsed("a.syscall.read = deny");
  const auto second = parsed("a.syscall.read = fault");
  const std::weak_ptr<const Filter> kept = cache.get(first);
  EXPECT_EQ(cache.get(second)->table().decide(SYS_read, {}).kind, Verdict::Kind::Fault);
  EXPECT_EQ(cache.get(first), kept.lock());
  first.reset();
  cache.get(second);
  EXPECT_TRUE(kept.expired());
}

TEST(FilterCache, RefusesTooManyRulesEachTimeAndCarriesOn) {
  std::string text;
  for (int size = 0; size < 1100; ++size)
    text += "a.syscall.read = deny if arg2 == " + std::to_string(size) + "\n";
  FilterCache cache(someDefaults());
  const auto tooLong = parsed(text);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::string message = refusalOf([&] { cache.get(tooLong); });
    EXPECT_TRUE(message.ends_with(
        "but Linux takes at most 4096; use fewer rules, starting with those on read"))
        << message;
  }
  EXPECT_EQ(cache.get(parsed(""))->table().decide(SYS_read, {}).kind, Verdict::Kind::Allow);
}

} // namespace
} // namespace cheri::process
