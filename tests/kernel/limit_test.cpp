#include <poll.h>
#include <sys/uio.h>

#include <future>

#include "harness.h"

namespace cheri::kernel {
namespace {

using Limits = Scratch;

TEST_F(Limits, AFileThatAWaitKeepsOpenCountsAgainstTheQuota) {
  constexpr int kQuota = 6;
  Probe probe("probe.descriptors = 6");
  std::vector<std::future<std::string>> waits;
  while (waits.size() <= kQuota) {
    const auto counter = static_cast<int>(probe.call(SYS_eventfd2, 0, 0));
    if (counter < 0) {
      EXPECT_EQ(counter, -EMFILE);
      break;
    }
    const Pointer entry = probe.copy(pollfd{counter, POLLIN, 0});
    waits.push_back(std::async(std::launch::async, [&probe, entry] {
      return faultOf([&] { probe.call(SYS_poll, entry, 1, -1); });
    }));
    while (std::cmp_less(probe.waitsBegun.load(), waits.size()))
      sched_yield();
    EXPECT_EQ(probe.call(SYS_close, counter), 0);
  }
  EXPECT_EQ(waits.size(), kQuota);
  probe.sandbox->retire("the waits are over");
  for (std::future<std::string> &wait : waits)
    EXPECT_EQ(wait.get(), "RESET");
}

TEST_F(Limits, AnOpenPastTheQuotaChangesNoFile) {
  Probe probe(grantBoth("open") + "probe.descriptors = 3");
  EXPECT_EQ(probe.call(SYS_open, at("open/file"), O_WRONLY | O_TRUNC), -EMFILE);
  EXPECT_EQ(contents("open/file"), "open/file");
  EXPECT_EQ(probe.call(SYS_creat, at("open/new"), 0600), -EMFILE);
  EXPECT_FALSE(fs::exists(at("open/new")));
}

} // namespace
} // namespace cheri::kernel
