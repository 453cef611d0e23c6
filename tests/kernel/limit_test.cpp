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
    probe.awaitWaiters(waits.size());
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

/// By the calling thread, as Linux counts them.
uint64_t bytesWritten() {
  std::ifstream counters("/proc/thread-self/io");
  uint64_t count = 0;
  for (std::string name; counters >> name >> count;)
    if (name == "wchar:")
      return count;
  ADD_FAILURE() << "this Linux does not count the bytes that a thread writes";
  return 0;
}

TEST_F(Limits, ATimeoutStopsAWriteThatNeverWaits) {
  constexpr size_t kSize = size_t{32} << 20;
  Probe probe("probe.timeout = 100ms");
  const Pointer block = probe.allocate(kSize);
  const Pointer vectors = probe.allocate(IOV_MAX * sizeof(iovec));
  for (size_t index = 0; index < IOV_MAX; ++index) {
    const Visit visit(*probe.sandbox);
    const Pointer vector = vectors + (index * sizeof(iovec));
    visit.thread().storeCapability(vector, block);
    visit.thread().store(vector + offsetof(iovec, iov_len), kSize);
  }

  const int output = dup(STDOUT_FILENO);
  const int sink = open("/dev/null", O_WRONLY);
  dup2(sink, STDOUT_FILENO);
  const uint64_t before = bytesWritten();
  const std::string fault = faultOf([&] { probe.call(SYS_writev, 1, vectors, IOV_MAX); });
  dup2(output, STDOUT_FILENO);
  close(output);
  close(sink);
  EXPECT_EQ(fault, "TIMEOUT");
  EXPECT_LT(bytesWritten() - before, IOV_MAX * kSize) << "it went on to the last piece";
}

} // namespace
} // namespace cheri::kernel
