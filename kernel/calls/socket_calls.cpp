// Making, naming and connecting sockets.

#include <linux/filter.h>
#include <netinet/in.h>

#include "gate/addresses.h"
#include "gate/buffers.h"
#include "gate/socket_wait.h"

namespace cheri::kernel {
namespace {

constexpr int kTypeFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

constexpr policy::IpAddress kLoopback4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};
constexpr policy::IpAddress kLoopback6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

/// Linux gives a UDP socket a port on every interface when it tries to send, even with no address.
/// So in a sandbox that may send to nobody, such a socket drops all that arrives until it is bound.
bool startsDeaf(const Caller &caller) {
  const policy::ClassPolicy &policy = caller.authority().policy();
  return policy.connect.empty() && policy.securityManager != policy::SecurityManagerRole::Decides &&
         caller.authority().learner() == nullptr && !caller.isProgram();
}

void deafen(const HostFile &socket) {
  sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog program{.len = 1, .filter = &drop};
  orThrow(hostCall(SYS_setsockopt, socket.number(), SOL_SOCKET, SO_ATTACH_FILTER, &program,
                   sizeof program));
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
  HostFile socket(hostCall(SYS_socket, family, type | SOCK_CLOEXEC, protocol));
  if (isUdp && startsDeaf(caller))
    deafen(socket);
  return caller.install(std::move(socket), Right::Use, (type & SOCK_CLOEXEC) != 0);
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
  if (const int unused = 0; startsDeaf(caller))
    hostCall(SYS_setsockopt, socket.host(), SOL_SOCKET, SO_DETACH_FILTER, &unused, sizeof unused);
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
};

} // namespace

std::span<const Row> socketCalls() { return kRows; }

} // namespace cheri::kernel
