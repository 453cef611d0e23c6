// A rule sees the same numbers in a process as at the gate.

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <set>

#include "cheri/process/linux_calls.h"
#include "gate/table.h"

namespace cheri::process {
namespace {

TEST(LinuxCalls, HaveTheNumbersOfLinuxsHeader) {
  size_t known = 0;
  for (uint32_t call = 0; call < 512; ++call) {
    const std::string name = callName(call);
    if (const std::optional<uint32_t> number = kernel::findCallNumber(name)) {
      EXPECT_EQ(*number, call) << name;
      EXPECT_EQ(callNumber(name), call);
      ++known;
    }
  }
  EXPECT_GE(known, 362);
  EXPECT_EQ(callName(400), "system call 400");
}

TEST(LinuxCalls, HaveTheGatesWidths) {
  constexpr uint64_t kWord = 0x1234567890008123;
  kernel::Words words{};
  for (abi::Word &word : words)
    word.value = kWord;
  // The gate reads all of these sizes, and Linux only their low halves.
  const std::set<std::pair<uint32_t, size_t>> shortSizes{
      {SYS_readlink, 2}, {SYS_readlinkat, 3}, {SYS_getdents64, 2}, {SYS_sched_getaffinity, 1}};
  for (uint32_t call = 0; call < kernel::kCallLimit; ++call) {
    const kernel::Row *row = kernel::findRow(call);
    if (row == nullptr || !callNumber(kernel::callName(call)))
      continue;
    for (size_t index = 0; index < row->arity; ++index) {
      const std::optional<Width> width = argumentWidth(call, index);
      ASSERT_TRUE(width) << callName(call) << " arg" << index;
      // The gate takes a mode as the C library declares it, of which Linux keeps half.
      const Width atGate = shortSizes.contains({call, index}) ? Width::Long
                           : *width == Width::Short           ? Width::Unsigned
                                                              : *width;
      EXPECT_EQ(widen(kWord, atGate), row->ruleArguments(words)[index])
          << callName(call) << " arg" << index;
    }
  }
}

} // namespace
} // namespace cheri::process
