#include "cheri/kernel/describe.h"

#include <gtest/gtest.h>

#include "cheri/policy/explain.h"

namespace cheri::kernel {
namespace {

TEST(Descriptions, SayWhatARuleMayTestAndAllow) {
  EXPECT_FALSE(findSystemCall("opne"));
  EXPECT_EQ(findSystemCall("close").value().arity, 1U);
  EXPECT_TRUE(findSystemCall("ioctl").value().mayBeAllowed);
  EXPECT_FALSE(findSystemCall("fork").value().mayBeAllowed);
  EXPECT_FALSE(findSystemCall("chdir").value().mayBeAllowed);
}

TEST(Descriptions, WarnOfLikelySlips) {
  const std::string text = explain(
      policy::Policy::parse("x.write = /no/such\nx.syscall.open = deny", "p", findSystemCall),
      findWarnings);
  for (const char *part : {"may write /no/such", "/no/such does not exist",
                           "writing does not imply reading", "do not apply to openat, creat"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text);
}

} // namespace
} // namespace cheri::kernel
