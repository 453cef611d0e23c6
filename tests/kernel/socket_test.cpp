#include <netinet/in.h>

#include "harness.h"

namespace cheri::kernel {
namespace {

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

/// A socket of the test's own, on a free port of the loopback interface.
struct Server {
  explicit Server(int type) : socket(::socket(AF_INET, type, 0)) {
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket, reinterpret_cast<sockaddr *>(&address), size), 0);
    getsockname(socket, reinterpret_cast<sockaddr *>(&address), &size);
    listen(socket, 8);
  }
  Server(const Server &) = delete;
  Server &operator=(const Server &) = delete;
  ~Server() { close(socket); }

  [[nodiscard]] std::string port() const { return std::to_string(ntohs(address.sin_port)); }

  int socket;
  sockaddr_in address = loopback(0);
};

template <typename Address> int64_t connectTo(Probe &probe, const Address &address) {
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  const int64_t result = probe.call(SYS_connect, socket, probe.copy(address), sizeof address);
  return result < 0 ? result : socket;
}

TEST(Sockets, ConnectGrantsOnePortOfOneHost) {
  const Server granted(SOCK_STREAM);
  const Server other(SOCK_STREAM);
  Probe probe("probe.connect = 127.0.0.1:" + granted.port());
  const int64_t socket = connectTo(probe, granted.address);
  ASSERT_GE(socket, 0);
  const int peer = accept(granted.socket, nullptr, nullptr);
  EXPECT_EQ(write(peer, "hello", 5), 5);
  EXPECT_EQ(probe.read(socket), "hello");
  close(peer);

  EXPECT_EQ(connectTo(probe, other.address), -EACCES);
  EXPECT_TRUE(probe.logged.at(0).ends_with("probe.connect = 127.0.0.1:" + other.port()));
}

TEST(Sockets, HostsAreNamesAddressesOrNetworks) {
  const Server server(SOCK_STREAM);
  for (const std::string host : {"localhost", "127.0.0.0/8", "[::ffff:127.0.0.1]", "*"}) {
    Probe probe("probe.connect = " + host + ":" + server.port());
    EXPECT_GE(connectTo(probe, server.address), 0) << host;
  }
  for (const std::string host : {"127.0.0.2", "127.0.0.2/31", "[::1]"}) {
    Probe probe("probe.connect = " + host + ":*");
    EXPECT_EQ(connectTo(probe, server.address), -EACCES) << host;
  }
}

TEST(Sockets, EachDatagramNeedsAGrant) {
  const Server granted(SOCK_DGRAM);
  const Server other(SOCK_DGRAM);
  Probe probe("probe.connect = 127.0.0.1:" + granted.port());
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  const auto sendTo = [&](const sockaddr_in &address) {
    return probe.call(SYS_sendto, socket, "ping", 4, 0, probe.copy(address), sizeof address);
  };
  EXPECT_EQ(sendTo(other.address), -EACCES);
  sockaddr_in disguised = other.address;
  disguised.sin_family = AF_UNSPEC;
  EXPECT_EQ(sendTo(disguised), -EACCES);

  msghdr header{};
  header.msg_namelen = sizeof other.address;
  const Pointer message = probe.copy(header);
  const Pointer name = probe.copy(other.address);
  Visit(*probe.sandbox).thread().storeCapability(message, name);
  EXPECT_EQ(probe.call(SYS_sendmsg, socket, message, 0), -EACCES);

  EXPECT_EQ(sendTo(granted.address), 4);
  std::array<char, 8> received{};
  EXPECT_EQ(recv(granted.socket, received.data(), received.size(), 0), 4);
  EXPECT_EQ(recv(other.socket, received.data(), received.size(), MSG_DONTWAIT), -1);
}

TEST(Sockets, ListeningNeedsItsOwnGrant) {
  Probe client("probe.connect = 127.0.0.1:*");
  const int64_t refused = client.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(client.call(SYS_bind, refused, client.copy(loopback(0)), sizeof(sockaddr_in)), -EACCES);

  Probe server("probe.listen = 127.0.0.1:0");
  const int64_t socket = server.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(server.call(SYS_listen, socket, 1), -EACCES) << "that would bind every interface";
  const Pointer address = server.copy(loopback(0));
  ASSERT_EQ(server.call(SYS_bind, socket, address, sizeof(sockaddr_in)), 0);
  ASSERT_EQ(server.call(SYS_listen, socket, 1), 0);
  server.call(SYS_getsockname, socket, address, server.copy(socklen_t{sizeof(sockaddr_in)}));
  EXPECT_EQ(connectTo(server, server.load<sockaddr_in>(address)), -EACCES);

  client.call(SYS_write, connectTo(client, server.load<sockaddr_in>(address)), "hi", 2);
  EXPECT_EQ(server.read(server.call(SYS_accept, socket, 0, 0)), "hi");
}

TEST(Sockets, OnlyTcpAndUdpWithPlainOptions) {
  Probe probe;
  EXPECT_EQ(probe.call(SYS_socket, AF_INET, SOCK_RAW, IPPROTO_ICMP), -EACCES);
  EXPECT_EQ(probe.call(SYS_socket, AF_NETLINK, SOCK_DGRAM, 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_socket, AF_UNIX, SOCK_STREAM, 0), -EAFNOSUPPORT);
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(probe.call(SYS_setsockopt, socket, SOL_SOCKET, SO_KEEPALIVE, probe.copy(1), 4), 0);
  const Pointer value = probe.copy(0);
  EXPECT_EQ(probe.call(SYS_getsockopt, socket, SOL_SOCKET, SO_KEEPALIVE, value, probe.copy(4)), 0);
  EXPECT_EQ(probe.load<int>(value), 1);
  EXPECT_EQ(
      probe.call(SYS_setsockopt, socket, SOL_SOCKET, SO_ATTACH_FILTER, probe.allocate(16), 16),
      -ENOPROTOOPT);
}

TEST(Sockets, ASecurityManagerIsAskedForSocketPermission) {
  const Server server(SOCK_STREAM);
  Probe probe("probe.connect = 127.0.0.1:*");
  const std::string vetoed = "127.0.0.1:" + server.port() + " connect";
  probe.securityManager = [&](const std::string &asked) { return asked != vetoed; };
  EXPECT_EQ(connectTo(probe, server.address), -EACCES);
}

} // namespace
} // namespace cheri::kernel
