#include "cheri/policy/defaults.h"

#include <gtest/gtest.h>

#include "system_calls.h"

namespace cheri::policy {
namespace {

ClassPolicy over(std::string_view defaults, std::string_view policy) {
  const Defaults ofX{.sandboxClass = "x", .text = defaults, .source = "x.policy"};
  return *parse(addDefaults(policy, ofX, findTestCall)).forClass("x");
}

TEST(DefaultPolicy, ListsAddUpAndSettingsAreReplaced) {
  const ClassPolicy policy = over("X.read = /a\nx.memory = 1m\nx.threads = \\\n 3",
                                  "y.threads = 9\nX.Memory = 1g\nx.read = /b\\");
  EXPECT_EQ(policy.read, (std::vector<std::string>{"/b", "/a"}));
  EXPECT_EQ(policy.memory, 1U << 30);
  EXPECT_EQ(policy.threads, 3U);
}

TEST(DefaultPolicy, ItsRulesComeLast) {
  const ClassPolicy policy = over("x.syscall.ioctl = fault\nx.syscall.mmap = fault",
                                  "x.syscall.ioctl = allow if arg0 == 1\nx.syscall.mmap = allow");
  ASSERT_EQ(policy.rules.at("ioctl").size(), 2U);
  EXPECT_EQ(policy.rules.at("ioctl").front().action, Action::Allow);
  ASSERT_EQ(policy.rules.at("mmap").size(), 1U);
  EXPECT_EQ(policy.rules.at("mmap").front().action, Action::Allow);
}

TEST(DefaultPolicy, SpeaksOnlyOfItsOwnSandbox) {
  for (const char *line :
       {"y.read = /", "x.y.read = /", "*.isolation = none", "*.isolation = capability",
        "\\u002a.isolation = none", "x.isolation = none", "x.library = *", "x.memory = lots"})
    EXPECT_THROW(over(line, ""), PolicyError) << line;
  EXPECT_EQ(over("x.isolation = capability", "x.isolation = none").isolation, Isolation::None);
}

} // namespace
} // namespace cheri::policy
