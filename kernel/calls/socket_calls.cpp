// Making, naming and tuning sockets.

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "cheri/format.h"
#include "gate/addresses.h"
#include "gate/buffers.h"
#include "gate/socket_wait.h"

namespace cheri::kernel {
namespace {

constexpr int kTypeFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

constexpr policy::IpAddress kLoopback4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};
constexpr policy::IpAddress kLoopback6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

/// The options that hold plain numbers, and that neither route a packet nor widen who can reach
/// the socket. Linux would follow the pointers and file descriptors in some others.
constexpr auto kOptions = std::to_array<std::pair<int, int>>({
    {SOL_SOCKET, SO_ACCEPTCONN}, {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_DOMAIN},     {SOL_SOCKET, SO_ERROR},
    {SOL_SOCKET, SO_KEEPALIVE},  {SOL_SOCKET, SO_LINGER},
    {SOL_SOCKET, SO_OOBINLINE},  {SOL_SOCKET, SO_PROTOCOL},
    {SOL_SOCKET, SO_RCVBUF},     {SOL_SOCKET, SO_RCVLOWAT},
    {SOL_SOCKET, SO_RCVTIMEO},   {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},  {SOL_SOCKET, SO_SNDBUF},
    {SOL_SOCKET, SO_SNDTIMEO},   {SOL_SOCKET, SO_TYPE},
    {IPPROTO_TCP, TCP_CORK},     {IPPROTO_TCP, TCP_KEEPCNT},
    {IPPROTO_TCP, TCP_KEEPIDLE}, {IPPROTO_TCP, TCP_KEEPINTVL},
    {IPPROTO_TCP, TCP_MAXSEG},   {IPPROTO_TCP, TCP_NODELAY},
    {IPPROTO_TCP, TCP_QUICKACK}, {IPPROTO_TCP, TCP_USER_TIMEOUT},
    {IPPROTO_IP, IP_TOS},        {IPPROTO_IP, IP_TTL},
    {IPPROTO_IPV6, IPV6_TCLASS}, {IPPROTO_IPV6, IPV6_UNICAST_HOPS},
    {IPPROTO_IPV6, IPV6_V6ONLY},
});

void demandOption(const Caller &caller, int level, int name) {
  if (std::ranges::find(kOptions, std::pair(level, name)) != kOptions.end())
    return;
  caller.deny(
      ENOPROTOOPT,
      cheri::format("socket option {} of level {} is not available in a sandbox", name, level));
}

Result makeSocket(Caller &caller, int family, int type, int protocol) {
  const int kind = type & ~kTypeFlags;
  const bool isTcp = kind == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
  const bool isUdp = kind == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
  const bool isIp = (family == AF_INET || family == AF_INET6) && (isTcp || isUdp);
  // musl tries a local socket before it reads /etc/passwd, and takes this error to mean "no".
  if (family == AF_UNIX && !caller.isProgram())
    return -EAFNOSUPPORT;
  if (!isIp && family != AF_UNIX)
    caller.deny(EACCES, "denied a socket that is not TCP or UDP; no policy can grant it");
  return caller.install(HostFile(hostCall(SYS_socket, family, type | SOCK_CLOEXEC, protocol)),
                        Right::Use, (type & SOCK_CLOEXEC) != 0);
}

Result makePair(Caller &caller, int family, int type, int protocol, Out<std::array<int, 2>> ends) {
  if (family != AF_UNIX)
    return -EOPNOTSUPP;
  std::array<int, 2> hosts{};
  orThrow(hostCall(SYS_socketpair, family, type | SOCK_CLOEXEC, protocol, hosts.data()));
  ends.store(caller.installPair(hosts, (type & SOCK_CLOEXEC) != 0));
  return 0;
}

Address addressOf(const OwnFile &socket, long call) {
  Address address{.storage = {}, .size = sizeof address.storage};
  orThrow(hostCall(call, socket.host(), address.data(), &address.size));
  return address;
}

template <long kNumber>
Result getAddress(Caller & /*caller*/, const OwnFile &socket, const OutAddress &into) {
  into.store(addressOf(socket, kNumber));
  return 0;
}

Result connect(Caller &caller, const OwnFile &socket, const InAddress &peer) {
  // For `connect` alone, this family only undoes a connection.
  if (peer.storage.ss_family != AF_UNSPEC)
    demandConnect(caller, peer);
  return blockOn(
      caller, socket.host(), Direction::In,
      [&] { return hostCall(SYS_connect, socket.host(), peer.data(), peer.size); }, -EINPROGRESS);
}

/// It sends nothing, and the socket never reaches the sandbox.
Result findRoute(Caller &caller, const InAddress &given) {
  std::optional<policy::Endpoint> endpoint = policy::toEndpoint(given.data(), given.size);
  if (!endpoint)
    return -EAFNOSUPPORT;
  const int family = given.storage.ss_family;
  const bool isLoopback = endpoint->address == kLoopback4 || endpoint->address == kLoopback6;
  const std::optional<uint16_t> port = isLoopback ? 0 : grantedPort(caller, *endpoint);
  if (!port)
    return -ENETUNREACH;
  Address address = given;
  // Both families keep the port in the same place.
  reinterpret_cast<sockaddr_in *>(address.data())->sin_port = htons(*port);
  const HostFile probe(hostCall(SYS_socket, family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return hostCall(isLoopback ? SYS_bind : SYS_connect, probe.number(), address.data(),
                  address.size);
}

Result bind(Caller &caller, const OwnFile &socket, const InAddress &local) {
  demandListen(caller, local);
  orThrow(hostCall(SYS_bind, socket.host(), local.data(), local.size));
  socket.open->mayListen = true;
  return 0;
}

Result listen(Caller &caller, const OwnFile &socket, int backlog) {
  if (!socket.open->mayListen) {
    // Linux binds such a socket to any free port of every interface. The address that it has now,
    // from a connection, would not last.
    Address any{.storage = {}, .size = sizeof any.storage};
    any.storage.ss_family = addressOf(socket, SYS_getsockname).storage.ss_family;
    demandListen(caller, any);
  }
  return hostCall(SYS_listen, socket.host(), backlog);
}

Result acceptWithFlags(Caller &caller, const OwnFile &socket, const Nullable<OutAddress> &into,
                       int flags) {
  Address peer{.storage = {}, .size = sizeof peer.storage};
  HostFile connection(blockOn(caller, socket.host(), Direction::Out, [&] {
    return hostCall(SYS_accept4, socket.host(), peer.data(), &peer.size, flags | SOCK_CLOEXEC);
  }));
  demandAccept(caller, peer);
  if (into)
    into->store(peer);
  return caller.install(std::move(connection), Right::Use, (flags & SOCK_CLOEXEC) != 0);
}

Result accept(Caller &caller, const OwnFile &socket, const Nullable<OutAddress> &into) {
  return acceptWithFlags(caller, socket, into, 0);
}

Result shutDown(Caller & /*caller*/, const OwnFile &socket, int how) {
  return hostCall(SYS_shutdown, socket.host(), how);
}

Result setOption(Caller &caller, const OwnFile &socket, int level, int name,
                 const Bytes<Direction::In, socklen_t> &value) {
  demandOption(caller, level, name);
  if (level != SOL_SOCKET || name != SO_LINGER || value.size() < sizeof(linger))
    return hostCall(SYS_setsockopt, socket.host(), level, name, value.data(), value.size());
  // A lingering `close` would hold up a reset. Linux goes on sending without it.
  auto wanted = caller.thread.load<linger>(value.ranges().front().start);
  wanted.l_onoff = wanted.l_onoff != 0 && wanted.l_linger == 0 ? 1 : 0;
  return hostCall(SYS_setsockopt, socket.host(), level, name, &wanted, sizeof wanted);
}

/// An option is returned just as an address is: as bytes, and a size that is read and written.
Result getOption(Caller &caller, const OwnFile &socket, int level, int name,
                 const OutAddress &into) {
  demandOption(caller, level, name);
  Address value{.storage = {}, .size = sizeof value.storage};
  orThrow(hostCall(SYS_getsockopt, socket.host(), level, name, value.data(), &value.size));
  into.store(value);
  return 0;
}

using enum Admission;
constexpr std::array kRows{
    row<makeSocket>(SYS_socket, Syscall),
    row<makePair>(SYS_socketpair, Syscall),
    row<connect>(SYS_connect, Free),
    row<findRoute>(CHERI_GATE_FIND_ROUTE, Syscall),
    row<bind>(SYS_bind, Free),
    row<listen>(SYS_listen, Syscall),
    row<accept>(SYS_accept, Free),
    row<acceptWithFlags>(SYS_accept4, Free),
    row<shutDown>(SYS_shutdown, Syscall),
    row<getAddress<SYS_getsockname>>(SYS_getsockname, Syscall),
    row<getAddress<SYS_getpeername>>(SYS_getpeername, Syscall),
    row<setOption>(SYS_setsockopt, Syscall),
    row<getOption>(SYS_getsockopt, Syscall),
};

} // namespace

std::span<const Row> socketCalls() { return kRows; }

} // namespace cheri::kernel
