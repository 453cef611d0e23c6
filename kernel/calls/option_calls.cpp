// Socket options. Linux would follow the pointers and file descriptors in some, so each is listed.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include <algorithm>

#include "cheri/format.h"
#include "gate/addresses.h"
#include "gate/buffers.h"

namespace cheri::kernel {
namespace {

using Option = std::pair<int, int>;

/// Those that hold plain data, and that neither change where a packet goes nor widen who can reach
/// the socket.
constexpr auto kPlain = std::to_array<Option>({
    {SOL_SOCKET, SO_ACCEPTCONN},
    {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_BUSY_POLL},
    {SOL_SOCKET, SO_DOMAIN},
    {SOL_SOCKET, SO_ERROR},
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_LINGER},
    {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_PEERCRED},
    {SOL_SOCKET, SO_PROTOCOL},
    {SOL_SOCKET, SO_RCVBUF},
    {SOL_SOCKET, SO_RCVLOWAT},
    {SOL_SOCKET, SO_RCVTIMEO},
    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_SNDBUF},
    {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_TYPE},
    {IPPROTO_TCP, TCP_CORK},
    {IPPROTO_TCP, TCP_DEFER_ACCEPT},
    {IPPROTO_TCP, TCP_FASTOPEN},
    {IPPROTO_TCP, TCP_FASTOPEN_CONNECT},
    {IPPROTO_TCP, TCP_INFO},
    {IPPROTO_TCP, TCP_KEEPCNT},
    {IPPROTO_TCP, TCP_KEEPIDLE},
    {IPPROTO_TCP, TCP_KEEPINTVL},
    {IPPROTO_TCP, TCP_MAXSEG},
    {IPPROTO_TCP, TCP_MD5SIG},
    {IPPROTO_TCP, TCP_NODELAY},
    {IPPROTO_TCP, TCP_NOTSENT_LOWAT},
    {IPPROTO_TCP, TCP_QUICKACK},
    {IPPROTO_TCP, TCP_USER_TIMEOUT},
    {IPPROTO_UDP, UDP_GRO},
    {IPPROTO_UDP, UDP_SEGMENT},
    {IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT},
    {IPPROTO_IP, IP_DROP_MEMBERSHIP},
    {IPPROTO_IP, IP_DROP_SOURCE_MEMBERSHIP},
    {IPPROTO_IP, IP_FREEBIND},
    {IPPROTO_IP, IP_MULTICAST_IF},
    {IPPROTO_IP, IP_MULTICAST_LOOP},
    {IPPROTO_IP, IP_MULTICAST_TTL},
    {IPPROTO_IP, IP_RECVORIGDSTADDR},
    {IPPROTO_IP, IP_TOS},
    {IPPROTO_IP, IP_TTL},
    {IPPROTO_IPV6, IPV6_LEAVE_GROUP},
    {IPPROTO_IPV6, IPV6_MULTICAST_HOPS},
    {IPPROTO_IPV6, IPV6_MULTICAST_IF},
    {IPPROTO_IPV6, IPV6_MULTICAST_LOOP},
    {IPPROTO_IPV6, IPV6_TCLASS},
    {IPPROTO_IPV6, IPV6_UNICAST_HOPS},
    {IPPROTO_IPV6, IPV6_V6ONLY},
    {IPPROTO_IPV6, MCAST_LEAVE_SOURCE_GROUP},
});

/// Setting it would let a socket speak for any address.
constexpr Option kOnlyToRead{IPPROTO_IP, IP_TRANSPARENT};

/// An option that joins a multicast group, and where its value has the group's address.
struct Join {
  Option option;
  sa_family_t family;
  size_t offset;
};

constexpr auto kJoins = std::to_array<Join>({
    {{IPPROTO_IP, IP_ADD_MEMBERSHIP}, AF_INET, offsetof(ip_mreq, imr_multiaddr)},
    {{IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP}, AF_INET, offsetof(ip_mreq_source, imr_multiaddr)},
    {{IPPROTO_IPV6, IPV6_JOIN_GROUP}, AF_INET6, offsetof(ipv6_mreq, ipv6mr_multiaddr)},
    {{IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP},
     AF_INET6,
     offsetof(group_source_req, gsr_group) + offsetof(sockaddr_in6, sin6_addr)},
});

/// The host's copy of a value. Every option above fits.
using Value = std::array<std::byte, 512>;

void demandPlain(const Caller &caller, Option option) {
  if (std::ranges::find(kPlain, option) == kPlain.end())
    caller.deny(ENOPROTOOPT,
                cheri::format("socket option {} of level {} is not available in a sandbox",
                              option.second, option.first));
}

/// Joining a group is listening on its address, at the socket's port.
void demandJoin(const Caller &caller, const OwnFile &socket, const Join &join, const Value &value) {
  sockaddr_in6 local{};
  socklen_t size = sizeof local;
  orThrow(hostCall(SYS_getsockname, socket.host(), &local, &size));
  Address group{.storage = {}, .size = sizeof group.storage};
  group.storage.ss_family = join.family;
  auto *const four = reinterpret_cast<sockaddr_in *>(group.data());
  auto *const six = reinterpret_cast<sockaddr_in6 *>(group.data());
  // Both families keep the port in the same place.
  four->sin_port = local.sin6_port;
  if (join.family == AF_INET)
    std::memcpy(&four->sin_addr, &value.at(join.offset), sizeof four->sin_addr);
  else
    std::memcpy(&six->sin6_addr, &value.at(join.offset), sizeof six->sin6_addr);
  demandListen(caller, group);
}

/// A lingering `close` would hold up a reset. Linux goes on sending without it.
void limitLinger(Value &value) {
  linger wanted{};
  std::memcpy(&wanted, value.data(), sizeof wanted);
  wanted.l_onoff = wanted.l_onoff != 0 && wanted.l_linger == 0 ? 1 : 0;
  std::memcpy(value.data(), &wanted, sizeof wanted);
}

Result setOption(Caller &caller, const OwnFile &socket, int level, int name,
                 const Bytes<Direction::In, socklen_t> &given) {
  const Option option(level, name);
  Value value{};
  const size_t size = std::min(given.size(), value.size());
  std::ranges::copy(caller.thread.readable(given.ranges().front().start, size), value.begin());
  if (const auto *join = std::ranges::find(kJoins, option, &Join::option); join != kJoins.end())
    demandJoin(caller, socket, *join, value);
  else
    demandPlain(caller, option);
  if (option == Option(SOL_SOCKET, SO_LINGER))
    limitLinger(value);
  return hostCall(SYS_setsockopt, socket.host(), level, name, value.data(), size);
}

Result getOption(Caller &caller, const OwnFile &socket, int level, int name, Opaque into,
                 const InOut<socklen_t> &room) {
  Value value{};
  const socklen_t most = std::min<socklen_t>(room.value, value.size());
  std::ignore = caller.thread.writable(into.pointer, room.value);
  if (Option(level, name) != kOnlyToRead)
    demandPlain(caller, {level, name});
  socklen_t size = most;
  orThrow(hostCall(SYS_getsockopt, socket.host(), level, name, value.data(), &size));
  const std::span<std::byte> bytes = caller.thread.writable(into.pointer, std::min(size, most));
  std::copy_n(value.begin(), bytes.size(), bytes.begin());
  room.store(size);
  return 0;
}

using enum Admission;
constexpr std::array kRows{
    row<setOption>(SYS_setsockopt, Syscall),
    row<getOption>(SYS_getsockopt, Syscall),
};

} // namespace

std::span<const Row> optionCalls() { return kRows; }

} // namespace cheri::kernel
