#include <netinet/udp.h>

#include <thread>

#include "sockets.h"

namespace cheri::kernel {
namespace {

/// An array of `mmsghdr` in the sandbox, each with one buffer of 16 bytes. Like those that Java
/// writes, the pointers in it are bare addresses.
struct Messages {
  Messages(Probe &probe, const std::vector<std::string> &texts)
      : probe(probe), start(probe.allocate(texts.size() * sizeof(mmsghdr))) {
    for (size_t index = 0; index < texts.size(); ++index) {
      std::array<char, 16> bytes{};
      texts[index].copy(bytes.data(), bytes.size());
      buffers.push_back(probe.copy(bytes));
      vectors.push_back(probe.copy(std::array{buffers.back().address(), texts[index].size()}));
      set(index, offsetof(msghdr, msg_iov), vectors.back().address());
      set(index, offsetof(msghdr, msg_iovlen), size_t{1});
    }
  }

  template <typename T> void set(size_t index, size_t offset, T value) const {
    Visit(*probe.sandbox).thread().store(start + (index * sizeof(mmsghdr)) + offset, value);
  }
  [[nodiscard]] Pointer name(size_t index, const sockaddr_in &address) const {
    const Pointer block = probe.copy(address);
    set(index, offsetof(msghdr, msg_name), block.address());
    set(index, offsetof(msghdr, msg_namelen), socklen_t{sizeof address});
    return block;
  }
  void address(size_t index, const sockaddr_in &to) const { std::ignore = name(index, to); }
  void control(size_t index, Pointer block, size_t size) const {
    set(index, offsetof(msghdr, msg_control), block.address());
    set(index, offsetof(msghdr, msg_controllen), size);
  }
  [[nodiscard]] mmsghdr header(size_t index) const {
    return probe.load<mmsghdr>(start + (index * sizeof(mmsghdr)));
  }
  [[nodiscard]] std::string text(size_t index) const {
    return probe.text(buffers[index]).substr(0, header(index).msg_len);
  }

  Probe &probe;
  Pointer start;
  std::vector<Pointer> buffers;
  std::vector<Pointer> vectors;
};

struct Control {
  size_t length;
  int level;
  int type;
  uint64_t value;
};

const std::vector<std::string> kRoom(3, "........");

std::string nextDatagram(const Server &server) {
  std::array<char, 32> bytes{};
  return recv(server.socket, bytes.data(), bytes.size(), MSG_DONTWAIT) < 0 ? "none" : bytes.data();
}

/// Each test runs on sockets that wait, and on sockets that do not.
class Batches : public testing::TestWithParam<int> {
protected:
  static int64_t open(Probe &probe) {
    return probe.call(SYS_socket, AF_INET, SOCK_DGRAM | GetParam(), 0);
  }
};

INSTANTIATE_TEST_SUITE_P(Sockets, Batches, testing::Values(0, SOCK_NONBLOCK));

TEST_P(Batches, StopAtTheFirstAddressThatIsNotGranted) {
  const Server granted(SOCK_DGRAM);
  const Server other(SOCK_DGRAM);
  Probe probe("probe.connect = 127.0.0.1:" + granted.port());
  const int64_t socket = open(probe);
  const Messages messages(probe, {"one", "three", "secret", "late"});
  for (size_t index = 0; index < 4; ++index)
    messages.address(index, index == 2 ? other.address : granted.address);

  EXPECT_EQ(probe.call(SYS_sendmmsg, socket, messages.start, 4, 0), 2);
  EXPECT_EQ(messages.header(1).msg_len, 5U);
  EXPECT_EQ(probe.call(SYS_sendmmsg, socket, messages.start + (2 * sizeof(mmsghdr)), 2, 0),
            -EACCES);
  for (const char *expected : {"one", "three", "none"})
    EXPECT_EQ(nextDatagram(granted), expected);
  EXPECT_EQ(nextDatagram(other), "none");
}

TEST_P(Batches, ReceiveWhatHasArrivedWithItsSenders) {
  const Server server(SOCK_DGRAM);
  Probe probe("probe.connect = 127.0.0.1:" + server.port());
  const int64_t socket = open(probe);
  probe.call(SYS_sendto, socket, "hi", 2, 0, probe.copy(server.address), sizeof server.address);
  sockaddr_in peer{};
  socklen_t size = sizeof peer;
  recvfrom(server.socket, nullptr, 0, 0, reinterpret_cast<sockaddr *>(&peer), &size);
  for (const std::string text : {"one", "far too long"})
    sendto(server.socket, text.data(), text.size(), 0, reinterpret_cast<sockaddr *>(&peer), size);

  const Messages room(probe, kRoom);
  const Pointer sender = room.name(1, {});
  ASSERT_EQ(probe.call(SYS_recvmmsg, socket, room.start, 3, MSG_WAITFORONE, 0), 2);
  EXPECT_EQ(room.text(0), "one");
  EXPECT_EQ(room.text(1), "far too ");
  EXPECT_EQ(room.header(1).msg_hdr.msg_flags, MSG_TRUNC);
  EXPECT_EQ(probe.load<sockaddr_in>(sender).sin_port, server.address.sin_port);
  EXPECT_EQ(probe.call(SYS_recvmmsg, socket, room.start, 3, MSG_DONTWAIT, 0), -EAGAIN);
}

TEST_P(Batches, CheckEveryRange) {
  Probe probe;
  const auto [near, far] = makePair(probe, SOCK_DGRAM | GetParam());
  const Messages messages(probe, {"one"});
  const auto storeVector = [&](uint64_t address, uint64_t size) {
    Visit(*probe.sandbox).thread().store(messages.vectors[0], std::array{address, size});
  };
  const char secret = 's';
  for (const long call : {SYS_sendmmsg, SYS_recvmmsg}) {
    const auto fault = [&](int count) {
      return faultOf([&] { probe.call(call, near, messages.start, count, 0, 0); });
    };
    EXPECT_EQ(fault(2), "BOUNDS");
    storeVector(messages.buffers[0].address(), 17);
    EXPECT_EQ(fault(1), "BOUNDS");
    storeVector(reinterpret_cast<uintptr_t>(&secret), 1);
    EXPECT_EQ(fault(1), "TAG");
    storeVector(messages.buffers[0].address(), 3);
  }
  EXPECT_EQ(probe.call(SYS_sendmmsg, near, messages.start, 1, 0), 1);
  EXPECT_EQ(probe.read(far), "one");
}

TEST_P(Batches, CarrySegmentSizesBothWays) {
  Probe probe("probe.connect = 127.0.0.1:*\nprobe.listen = 127.0.0.1:0");
  const int64_t socket = open(probe);
  const Pointer local = probe.copy(loopback(0));
  ASSERT_EQ(probe.call(SYS_bind, socket, local, sizeof(sockaddr_in)), 0);
  probe.call(SYS_getsockname, socket, local, probe.copy(socklen_t{sizeof(sockaddr_in)}));
  ASSERT_EQ(probe.call(SYS_setsockopt, socket, SOL_UDP, UDP_GRO, probe.copy(1), 4), 0);

  const Messages sent(probe, {"aabbc"});
  sent.address(0, probe.load<sockaddr_in>(local));
  sent.control(0, probe.copy(Control{CMSG_LEN(2), SOL_UDP, UDP_SEGMENT, 2}), sizeof(Control));
  ASSERT_EQ(probe.call(SYS_sendmmsg, socket, sent.start, 1, 0), 1);

  const Messages room(probe, kRoom);
  const Pointer control = probe.allocate(64);
  room.control(0, control, 64);
  ASSERT_EQ(probe.call(SYS_recvmmsg, socket, room.start, 3, MSG_WAITFORONE, 0), 1);
  EXPECT_EQ(room.text(0), "aabbc");
  EXPECT_EQ(room.header(0).msg_hdr.msg_controllen, sizeof(Control));
  EXPECT_EQ(probe.load<Control>(control).type, UDP_GRO);
  EXPECT_EQ(probe.load<Control>(control).value, 2U);
}

TEST_P(Batches, NeverCarryFileDescriptors) {
  std::array<int, 2> hosts{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_DGRAM | GetParam(), 0, hosts.data()), 0);
  Probe probe;
  const int socket = probe.process().adopt(hosts[0]).number;
  Control rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, static_cast<uint64_t>(hosts[1])};
  const Messages messages(probe, {"x"});
  messages.control(0, probe.copy(rights), sizeof rights);
  EXPECT_EQ(probe.call(SYS_sendmsg, socket, messages.start, 0), -EOPNOTSUPP);
  EXPECT_EQ(probe.call(SYS_sendmmsg, socket, messages.start, 1, 0), -EOPNOTSUPP);

  const Control segment{CMSG_LEN(2), SOL_UDP, UDP_SEGMENT, 2};
  messages.control(0, probe.copy(std::array{segment, rights}), 2 * sizeof rights);
  EXPECT_EQ(probe.call(SYS_sendmmsg, socket, messages.start, 1, 0), -EOPNOTSUPP);

  msghdr header{};
  header.msg_control = &rights;
  header.msg_controllen = sizeof rights;
  ASSERT_EQ(sendmsg(hosts[1], &header, 0), 0);
  ASSERT_EQ(probe.call(SYS_recvmmsg, socket, messages.start, 1, 0, 0), 1);
  EXPECT_EQ(messages.header(0).msg_hdr.msg_controllen, 0U);
  EXPECT_EQ(messages.header(0).msg_hdr.msg_flags, MSG_CTRUNC);
  close(hosts[0]);
  close(hosts[1]);
}

TEST(BlockingBatches, WaitForEveryMessageUnlessTimeRunsOut) {
  Probe probe;
  const auto [near, far] = makePair(probe, SOCK_DGRAM);
  const Messages room(probe, kRoom);
  probe.call(SYS_write, far, "one", 3);
  {
    const std::jthread receiver(
        [&] { EXPECT_EQ(probe.call(SYS_recvmmsg, near, room.start, 2, 0, 0), 2); });
    probe.awaitWaiters(1);
    probe.call(SYS_write, far, "two", 3);
  }
  EXPECT_EQ(room.text(0) + room.text(1), "onetwo");

  probe.call(SYS_write, far, "three", 5);
  EXPECT_EQ(probe.call(SYS_recvmmsg, near, room.start, 2, 0, probe.copy(timespec{})), 1);
  probe.call(SYS_write, far, "four", 4);
  probe.call(SYS_setsockopt, near, SOL_SOCKET, SO_RCVTIMEO, probe.copy(timeval{0, 1000}),
             sizeof(timeval));
  EXPECT_EQ(probe.call(SYS_recvmmsg, near, room.start, 2, 0, 0), 1);
}

} // namespace
} // namespace cheri::kernel
