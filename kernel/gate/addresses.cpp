#include "gate/addresses.h"

#include <algorithm>

namespace cheri::kernel {
namespace {

/// Linux reads some other families, `AF_UNSPEC` among them, as IPv4. Only whole IP addresses pass.
policy::Endpoint demandEndpoint(const Caller &caller, const Address &address) {
  const std::optional<policy::Endpoint> endpoint = policy::toEndpoint(address.data(), address.size);
  if (!endpoint)
    caller.deny(EACCES, "denied a socket address that is not IPv4 or IPv6; no policy can grant it");
  return *endpoint;
}

bool isGranted(const Caller &caller, const std::vector<policy::EndpointPattern> &patterns,
               const policy::Endpoint &endpoint) {
  const auto anyCovers = [&](bool named) {
    return std::ranges::any_of(patterns, [&](const policy::EndpointPattern &pattern) {
      return pattern.name.empty() != named && covers(pattern, endpoint);
    });
  };
  if (anyCovers(false))
    return true;
  return std::ranges::any_of(patterns, [](const auto &pattern) { return !pattern.name.empty(); }) &&
         caller.block([&] { return anyCovers(true) ? 1 : 0; }) != 0;
}

Permission socketPermission(std::string name, const char *action) {
  return {.kind = Permission::Kind::Socket, .name = std::move(name), .action = action};
}

} // namespace

Address loadAddress(const Thread &thread, Pointer from, socklen_t size) {
  Address address{.storage = {}, .size = size};
  if (size > sizeof address.storage)
    throw Errno{EINVAL};
  std::ranges::copy(thread.readable(from, size), reinterpret_cast<std::byte *>(&address.storage));
  return address;
}

void storeAddress(const Thread &thread, Pointer to, socklen_t room, const Address &address) {
  const size_t size = std::min({size_t{room}, size_t{address.size}, sizeof address.storage});
  std::copy_n(reinterpret_cast<const std::byte *>(&address.storage), size,
              thread.writable(to, size).begin());
}

std::optional<uint16_t> grantedPort(const Caller &caller, policy::Endpoint endpoint) {
  if (caller.authority().learner() != nullptr || caller.securityManagerDecides())
    return endpoint.port;
  for (const policy::EndpointPattern &pattern : caller.authority().policy().connect) {
    endpoint.port = pattern.lastPort;
    if (isGranted(caller, {pattern}, endpoint))
      return endpoint.port;
  }
  return std::nullopt;
}

void demandConnect(const Caller &caller, const Address &peer) {
  if (caller.isProgram())
    return;
  const policy::Endpoint endpoint = demandEndpoint(caller, peer);
  const std::string name = toString(endpoint);
  caller.demand({.granted = isGranted(caller, caller.authority().policy().connect, endpoint),
                 .permission = socketPermission(name, "connect"),
                 .action = "connecting to " + name,
                 .key = "connect",
                 .item = name});
}

void demandListen(const Caller &caller, const Address &local) {
  if (caller.isProgram())
    return;
  const policy::Endpoint endpoint = demandEndpoint(caller, local);
  const std::string name = toString(endpoint);
  // Java's own `checkListen` names every local address this way.
  caller.demand(
      {.granted = isGranted(caller, caller.authority().policy().listen, endpoint),
       .permission = socketPermission("localhost:" + std::to_string(endpoint.port), "listen"),
       .action = "listening on " + name,
       .key = "listen",
       .item = name});
}

void demandAccept(const Caller &caller, const Address &peer) {
  if (const std::optional<policy::Endpoint> endpoint = policy::toEndpoint(peer.data(), peer.size))
    caller.demand(socketPermission(toString(*endpoint), "accept"));
}

} // namespace cheri::kernel
