// Sockets. Every address here is one that the test has bound itself.

#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include <thread>

#include "loopback.h"

namespace cheri::process {
namespace {

using Sockets = kernel::Scratch;

constexpr size_t kAddressSize = sizeof(sockaddr_in);

msghdr messageOf(Puppet &puppet, const std::string &text, uint64_t address, socklen_t size) {
  msghdr header{};
  header.msg_name = reinterpret_cast<void *>(address);
  header.msg_namelen = size;
  header.msg_iov = reinterpret_cast<iovec *>(
      puppet.copy(iovec{reinterpret_cast<void *>(puppet.toWord(text)), text.size()}));
  header.msg_iovlen = 1;
  return header;
}

TEST_F(Sockets, OnlyAGrantedPeerIsReached) {
  const auto check = [] {
    const Loopback granted(SOCK_STREAM);
    const Loopback other(SOCK_STREAM);
    Puppet puppet(granted.grant());
    const int64_t socket = puppet.call(SYS_socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EXPECT_EQ(puppet.call(SYS_connect, socket, puppet.copy(other.address), kAddressSize), -EACCES);
    EXPECT_EQ(puppet.call(SYS_sendto, socket, "a", 1, MSG_FASTOPEN, puppet.copy(other.address),
                          kAddressSize),
              -EACCES);
    EXPECT_FALSE(isReadable(other.file.number()));
    EXPECT_LOGGED(puppet, other.grant());
    ASSERT_EQ(puppet.call(SYS_connect, socket, puppet.copy(granted.address), kAddressSize), 0);
    ASSERT_TRUE(isReadable(granted.file.number(), 30'000));
    const HostFile peer(accept(granted.file.number(), nullptr, nullptr));
    ASSERT_EQ(write(peer.number(), "hello", 5), 5);

    const int served = puppet.served;
    const int64_t events = puppet.call(SYS_epoll_create1, 0);
    const uint64_t event = puppet.copy(epoll_event{EPOLLIN, {}});
    EXPECT_EQ(puppet.call(SYS_setsockopt, socket, IPPROTO_TCP, TCP_NODELAY, puppet.copy(1), 4), 0);
    EXPECT_EQ(puppet.call(SYS_epoll_ctl, events, EPOLL_CTL_ADD, socket, event), 0);
    EXPECT_EQ(puppet.call(SYS_epoll_wait, events, event, 1, -1), 1);
    EXPECT_EQ(puppet.read(socket), "hello");
    EXPECT_EQ(puppet.call(SYS_sendto, socket, "a", 1, 0, 0, 0), 1);
    EXPECT_EQ(puppet.served, served);
  };
  check();
  // As in a container.
  withoutCall(SYS_pidfd_getfd, EPERM, check);
}

TEST_F(Sockets, EachDatagramsAddressIsChecked) {
  const Loopback granted(SOCK_DGRAM);
  const Loopback other(SOCK_DGRAM);
  Puppet puppet(granted.grant());
  const int64_t socket = puppet.call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  const uint64_t good = puppet.copy(granted.address);
  const uint64_t bad = puppet.copy(other.address);
  EXPECT_EQ(puppet.call(SYS_sendto, socket, "no", 2, 0, bad, kAddressSize), -EACCES);
  EXPECT_EQ(
      puppet.call(SYS_sendmsg, socket, puppet.copy(messageOf(puppet, "no", bad, kAddressSize)), 0),
      -EACCES);
  EXPECT_EQ(puppet.call(SYS_sendto, socket, "one", 3, 0, good, kAddressSize), 3);
  const uint64_t messages =
      puppet.copy(std::array{mmsghdr{messageOf(puppet, "two", good, kAddressSize), 0},
                             mmsghdr{messageOf(puppet, "no", bad, kAddressSize), 0}});
  EXPECT_EQ(puppet.call(SYS_sendmmsg, socket, messages, 2, 0), 1);
  EXPECT_EQ(puppet.load<mmsghdr>(messages).msg_len, 3U);
  EXPECT_EQ(granted.receive(), "one");
  EXPECT_EQ(granted.receive(), "two");
  EXPECT_FALSE(isReadable(other.file.number()));
}

TEST_F(Sockets, WithNoGrantToSendOnlyABoundSocketHears) {
  Puppet puppet("probe.listen = 127.0.0.1:0");
  const Loopback sender(SOCK_DGRAM);
  const auto sendTo = [&](int64_t socket) {
    const uint64_t name = puppet.allocate(kAddressSize);
    puppet.call(SYS_getsockname, socket, name, puppet.copy(socklen_t{kAddressSize}));
    const sockaddr_in address = loopbackAt(ntohs(puppet.load<sockaddr_in>(name).sin_port));
    EXPECT_EQ(sendto(sender.file.number(), "hi", 2, 0, reinterpret_cast<const sockaddr *>(&address),
                     kAddressSize),
              2);
  };
  // The call fails, but Linux has given the socket a port by then.
  const int64_t unbound = puppet.call(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  ASSERT_EQ(puppet.call(SYS_write, unbound, "a", 1), -EDESTADDRREQ);
  sendTo(unbound);
  const int64_t bound = puppet.call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  ASSERT_EQ(puppet.call(SYS_bind, bound, puppet.copy(loopbackAt(0)), kAddressSize), 0);
  sendTo(bound);
  EXPECT_EQ(puppet.read(bound), "hi");
  EXPECT_EQ(puppet.call(SYS_setsockopt, unbound, SOL_SOCKET, SO_DETACH_FILTER, puppet.copy(0), 4),
            -ENOPROTOOPT);
  EXPECT_EQ(puppet.read(unbound), "error " + std::to_string(EAGAIN));
}

TEST_F(Sockets, ManyMessagesTakeOneOfTheHostsFileDescriptors) {
  const Loopback granted(SOCK_DGRAM);
  Puppet puppet(granted.grant());
  const int64_t socket = puppet.call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  std::set<ptrdiff_t> counts;
  puppet.probe.securityManager = [&](const std::string &asked) {
    if (asked.ends_with("connect"))
      counts.insert(
          std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [](const auto &entry) {
            std::error_code closed;
            return entry.is_socket(closed);
          }));
    return true;
  };
  std::array<mmsghdr, 8> messages{};
  messages.fill({messageOf(puppet, "a", puppet.copy(granted.address), kAddressSize), 0});
  EXPECT_EQ(puppet.call(SYS_sendmmsg, socket, puppet.copy(messages), messages.size(), 0), 8);
  EXPECT_EQ(counts.size(), 1U);
}

TEST_F(Sockets, ADatagramCanBeCutIntoSegments) {
  const Loopback granted(SOCK_DGRAM);
  Puppet puppet(granted.grant());
  struct Segment {
    size_t length = CMSG_LEN(sizeof(uint16_t));
    std::array<int, 3> rest{SOL_UDP, UDP_SEGMENT, 3};
  };
  msghdr message = messageOf(puppet, "onetwo", puppet.copy(granted.address), kAddressSize);
  message.msg_control = reinterpret_cast<void *>(puppet.copy(Segment()));
  message.msg_controllen = CMSG_SPACE(sizeof(uint16_t));
  ASSERT_EQ(puppet.call(SYS_sendmsg, puppet.call(SYS_socket, AF_INET, SOCK_DGRAM, 0),
                        puppet.copy(message), 0),
            6);
  EXPECT_EQ(granted.receive(), "one");
  EXPECT_EQ(granted.receive(), "two");
}

TEST_F(Sockets, ListeningNeedsAGrantedAddress) {
  Puppet puppet("probe.listen = 127.0.0.1:0");
  const int64_t socket = puppet.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(puppet.call(SYS_listen, socket, 4), -EACCES);
  const uint64_t address = puppet.copy(loopbackAt(0));
  const uint64_t size = puppet.copy(socklen_t{kAddressSize});
  ASSERT_EQ(puppet.call(SYS_bind, socket, address, kAddressSize), 0);
  ASSERT_EQ(puppet.call(SYS_listen, socket, 4), 0);
  EXPECT_EQ(puppet.call(SYS_listen, puppet.call(SYS_socket, AF_INET, SOCK_STREAM, 0), 4), -EACCES);
  puppet.call(SYS_getsockname, socket, address, size);

  const auto acceptOne = [&] {
    const HostFile client(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(
        connect(client.number(), reinterpret_cast<sockaddr *>(puppet.at(address)), kAddressSize),
        0);
    const uint64_t peer = puppet.allocate(kAddressSize);
    const int64_t result = puppet.call(SYS_accept4, socket, peer, size, 0);
    EXPECT_EQ(puppet.load<sockaddr_in>(peer).sin_family, result < 0 ? 0 : AF_INET);
    return result;
  };
  EXPECT_GE(acceptOne(), 0);
  puppet.probe.securityManager = [](const std::string &) { return true; };
  EXPECT_GE(acceptOne(), 0);
  puppet.probe.securityManager = [](const std::string &asked) {
    return !asked.ends_with("accept");
  };
  EXPECT_EQ(acceptOne(), -EACCES);
}

TEST_F(Sockets, LocalSocketsReachOnlyTheirPair) {
  sockaddr_un named{.sun_family = AF_UNIX, .sun_path = {}};
  at("open/socket").copy(named.sun_path, sizeof named.sun_path - 1);
  const HostFile server(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind(server.number(), reinterpret_cast<sockaddr *>(&named), sizeof named), 0);
  Puppet puppet(grantBoth("open"));
  EXPECT_EQ(puppet.call(SYS_socket, AF_UNIX, SOCK_DGRAM, 0), -EAFNOSUPPORT);
  EXPECT_EQ(puppet.call(SYS_socket, AF_INET, SOCK_RAW, IPPROTO_UDP), -EACCES);
  const uint64_t ends = puppet.allocate(8);
  ASSERT_EQ(puppet.call(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, ends), 0);
  const auto [one, two] = puppet.load<std::array<int, 2>>(ends);
  const uint64_t address = puppet.copy(named);
  EXPECT_EQ(puppet.call(SYS_connect, one, address, sizeof named), -EACCES);
  EXPECT_EQ(puppet.call(SYS_sendto, one, "a", 1, 0, address, sizeof named), -EACCES);
  EXPECT_EQ(puppet.call(SYS_setsockopt, one, SOL_SOCKET, SO_ATTACH_FILTER, ends, 8), -ENOPROTOOPT);
  msghdr message = messageOf(puppet, "pair", 0, 0);
  EXPECT_EQ(puppet.call(SYS_sendmsg, one, puppet.copy(message), 0), 4);
  EXPECT_EQ(puppet.read(two), "pair");
  struct Rights {
    size_t length = CMSG_LEN(sizeof(int));
    std::array<int, 3> rest{SOL_SOCKET, SCM_RIGHTS, STDIN_FILENO};
  };
  message.msg_control = reinterpret_cast<void *>(puppet.copy(Rights()));
  message.msg_controllen = CMSG_LEN(4);
  EXPECT_EQ(puppet.call(SYS_sendmsg, one, puppet.copy(message), 0), -EOPNOTSUPP);
  EXPECT_FALSE(isReadable(server.number()));
}

TEST_F(Sockets, ALongMessageArrivesWhole) {
  constexpr size_t kSize = 2'500'000;
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  const HostFile ours(ends[0]);
  const HostFile theirs(ends[1]);
  Puppet puppet;
  std::string sent(kSize, 0);
  for (size_t index = 0; index < kSize; ++index)
    sent[index] = static_cast<char>(index % 251);
  std::string received(kSize, 0);
  std::thread reader([&] { recv(ours.number(), received.data(), kSize, MSG_WAITALL); });
  EXPECT_EQ(puppet.call(SYS_sendmsg, puppet.probe.process().adopt(theirs.number()).number,
                        puppet.copy(messageOf(puppet, sent, 0, 0)), 0),
            static_cast<int64_t>(kSize));
  shutdown(theirs.number(), SHUT_WR);
  reader.join();
  EXPECT_TRUE(received == sent);
}

} // namespace
} // namespace cheri::process
