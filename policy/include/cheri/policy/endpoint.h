// The network addresses that a policy grants, and whether a pattern covers one.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace cheri::policy {

/// An IPv6 address, or an IPv4 address mapped into IPv6.
using IpAddress = std::array<uint8_t, 16>;

/// One item of `connect` or `listen`.
struct EndpointPattern {
  /// A host name, which is looked up at each check. If it is empty, `network` applies.
  std::string name;
  IpAddress network{};
  /// How many leading bits of an address must equal `network`'s.
  uint8_t prefix = 0;
  uint16_t firstPort = 0;
  uint16_t lastPort = 0;
};

struct Endpoint {
  IpAddress address;
  uint16_t port;
};

/// Nothing unless `address` is a whole IPv4 or IPv6 socket address.
std::optional<Endpoint> toEndpoint(const sockaddr *address, size_t size);

/// May wait for the host's resolver, if the pattern has a name.
bool covers(const EndpointPattern &pattern, const Endpoint &endpoint);

/// As a policy writes it.
std::string toString(const Endpoint &endpoint);
std::string toString(const EndpointPattern &pattern);

} // namespace cheri::policy
