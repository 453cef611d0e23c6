#include "sockets.h"

namespace cheri::kernel {
namespace {

using Transfers = Scratch;

TEST_F(Transfers, AFileGoesToASocketBySendfileOrThroughAPipe) {
  Probe probe(grant("read", "open"));
  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const auto [near, far] = makePair(probe, SOCK_STREAM);
  EXPECT_EQ(probe.call(SYS_sendfile, near, file, 0, 4), 4);
  EXPECT_EQ(probe.read(far), "open");

  const Pointer ends = probe.allocate(2 * sizeof(int));
  probe.call(SYS_pipe, ends);
  const auto [out, in] = probe.load<std::array<int, 2>>(ends);
  const Pointer offset = probe.copy(off_t{5});
  EXPECT_EQ(faultOf([&] { probe.call(SYS_splice, file, offset + 1, in, 0, 9, 0); }), "BOUNDS");
  EXPECT_EQ(probe.call(SYS_splice, file, offset, in, 0, 9, 0), 4);
  EXPECT_EQ(probe.load<off_t>(offset), 9);
  EXPECT_EQ(probe.call(SYS_splice, out, 0, file, 0, 9, 0), -EBADF) << "it is open only to read";
  EXPECT_EQ(probe.call(SYS_splice, 1, 0, in, 0, 9, 0), -EBADF) << "it can only be written";
  EXPECT_EQ(probe.call(SYS_splice, out, 0, near, 0, 9, 0), 4);
  EXPECT_EQ(probe.read(far), "file");
}

TEST_F(Transfers, AClosedPeerGivesEpipeAndNoSignal) {
  Probe probe(grant("read", "open"));
  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDONLY);
  for (const int flags : {0, int{SOCK_NONBLOCK}}) {
    const auto [near, far] = makePair(probe, SOCK_STREAM | flags);
    probe.call(SYS_close, far);
    EXPECT_EQ(probe.call(SYS_sendfile, near, file, 0, 4), -EPIPE);
    EXPECT_EQ(probe.call(SYS_write, near, "x", 1), -EPIPE);
    EXPECT_EQ(probe.call(SYS_sendto, near, "x", 1, 0, 0, 0), -EPIPE);
  }
}

} // namespace
} // namespace cheri::kernel
