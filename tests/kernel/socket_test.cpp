#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <csignal>
#include <thread>

#include "cheri/gate_calls.h"
#include "sockets.h"

namespace cheri::kernel {
namespace {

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

TEST(Sockets, ServersCanTuneTcpAndReadItsState) {
  Probe probe;
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  for (const auto &[level, name] : {std::pair<int, int>(IPPROTO_TCP, TCP_DEFER_ACCEPT),
                                    {IPPROTO_TCP, TCP_FASTOPEN},
                                    {IPPROTO_TCP, TCP_NOTSENT_LOWAT},
                                    {IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT},
                                    {IPPROTO_IP, IP_FREEBIND}}) {
    EXPECT_EQ(probe.call(SYS_setsockopt, socket, level, name, probe.copy(1), 4), 0) << name;
    const Pointer value = probe.copy(0);
    EXPECT_EQ(probe.call(SYS_getsockopt, socket, level, name, value, probe.copy(4)), 0) << name;
    EXPECT_EQ(probe.load<int>(value), 1) << name;
  }
  const Pointer info = probe.allocate(160);
  const Pointer size = probe.copy(160);
  EXPECT_EQ(probe.call(SYS_getsockopt, socket, IPPROTO_TCP, TCP_INFO, info, size), 0);
  EXPECT_EQ(probe.load<int>(size), 160);
  EXPECT_EQ(probe.load<tcp_info>(info).tcpi_state, TCP_CLOSE);
  EXPECT_EQ(
      faultOf([&] { probe.call(SYS_getsockopt, socket, IPPROTO_TCP, TCP_INFO, info + 1, size); }),
      "BOUNDS");

  EXPECT_EQ(probe.call(SYS_getsockopt, socket, IPPROTO_IP, IP_TRANSPARENT, info, size), 0);
  EXPECT_EQ(probe.call(SYS_setsockopt, socket, IPPROTO_IP, IP_TRANSPARENT, probe.copy(1), 4),
            -ENOPROTOOPT);
}

TEST(Sockets, JoiningAGroupNeedsAGrantToListenOnIt) {
  const ip_mreq request{{htonl(0xef010203)}, {htonl(INADDR_LOOPBACK)}};
  const auto join = [&](Probe &probe) {
    const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
    return probe.call(SYS_setsockopt, socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, probe.copy(request),
                      sizeof request);
  };
  Probe refused("probe.listen = 127.0.0.1:*");
  EXPECT_EQ(join(refused), -EACCES);
  EXPECT_TRUE(refused.logged.at(0).ends_with("probe.listen = 239.1.2.3:0"));
  Probe granted("probe.listen = 239.1.2.3:*");
  EXPECT_EQ(join(granted), 0);
}

TEST(Sockets, FastOpenNeedsAGrantToConnect) {
  const Server server(SOCK_STREAM);
  Probe probe;
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(probe.call(SYS_sendto, socket, "x", 1, MSG_FASTOPEN, probe.copy(server.address),
                       sizeof server.address),
            -EACCES);
}

TEST(Sockets, WaitOnlyWhileTheyAreBlocking) {
  Probe probe("probe.timeout = 200ms\nprobe.syscall.ioctl = allow");
  const auto [near, far] = makePair(probe, SOCK_DGRAM | SOCK_NONBLOCK);
  EXPECT_EQ(probe.read(near), "error " + std::to_string(EAGAIN));
  EXPECT_EQ(probe.call(SYS_write, far, "one", 3), 3);
  EXPECT_EQ(probe.call(SYS_read, near, 0, 0), 0);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_read, near, probe.allocate(2), 3); }), "BOUNDS");
  EXPECT_EQ(probe.read(near), "one");

  EXPECT_EQ(probe.call(SYS_fcntl, near, F_SETFL, 0), 0);
  EXPECT_EQ(faultOf([&] { probe.read(near); }), "TIMEOUT");
  EXPECT_EQ(probe.call(SYS_ioctl, far, FIONBIO, probe.copy(0)), 0);
  EXPECT_EQ(faultOf([&] { probe.read(far); }), "TIMEOUT");
}

TEST(Sockets, SignalsDoNotStartATimeoutAfresh) {
  const auto before = std::signal(SIGPROF, [](int) {});
  Probe probe("probe.listen = 127.0.0.1:0\nprobe.timeout = 30s");
  const Pointer ends = probe.allocate(2 * sizeof(int));
  ASSERT_EQ(probe.call(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const auto [near, far] = probe.load<std::array<int, 2>>(ends);
  const int64_t listener = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  probe.call(SYS_bind, listener, probe.copy(loopback(0)), sizeof(sockaddr_in));
  ASSERT_EQ(probe.call(SYS_listen, listener, 1), 0);
  const Pointer time = probe.copy(timeval{0, 50'000});
  for (const int64_t socket : {int64_t{near}, listener})
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      ASSERT_EQ(probe.call(SYS_setsockopt, socket, SOL_SOCKET, option, time, sizeof(timeval)), 0);
  const Pointer bytes = probe.allocate(4096);
  while (probe.call(SYS_sendto, near, bytes, 4096, MSG_DONTWAIT, 0, 0) > 0) {
  }
  {
    const std::jthread profiler([target = pthread_self()](const std::stop_token &stop) {
      for (; !stop.stop_requested(); usleep(1000))
        pthread_kill(target, SIGPROF);
    });
    for (const long call : {SYS_read, SYS_recvfrom, SYS_write, SYS_sendto})
      EXPECT_EQ(probe.call(call, near, bytes, 4096, 0, 0, 0), -EAGAIN) << call;
    EXPECT_EQ(probe.call(SYS_accept, listener, 0, 0), -EAGAIN);
    probe.call(SYS_write, far, "late", 4);
    EXPECT_EQ(probe.read(near), "late");
  }
  std::ignore = std::signal(SIGPROF, before);
}

TEST(Sockets, RoutesAreToldOnlyForLoopbackAndGrantedHosts) {
  sockaddr_in address = loopback(0);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
  const Server server(SOCK_DGRAM, address);
  const auto find = [](Probe &probe, const sockaddr_in &to) {
    return probe.call(CHERI_GATE_FIND_ROUTE, probe.copy(to), sizeof to);
  };
  Probe probe;
  EXPECT_EQ(find(probe, loopback(0)), 0);
  EXPECT_EQ(find(probe, server.address), -ENETUNREACH);
  EXPECT_TRUE(probe.logged.empty());
  Probe granted("probe.connect = 127.0.0.2:" + server.port());
  EXPECT_EQ(find(granted, address), 0);
}

TEST(Sockets, TheResolverNeedsNoGrantToSeeWhichFamiliesWork) {
  Probe probe;
  EXPECT_EQ(probe.run("Java_resolve", {probe.toWord("127.0.0.1")}).value, 0U);
  EXPECT_EQ(probe.run("Java_resolve", {Word{}}).value, 0U);
  EXPECT_TRUE(probe.logged.empty());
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
