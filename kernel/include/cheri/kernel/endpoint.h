// The network addresses that a policy grants.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace cheri::kernel {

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

} // namespace cheri::kernel
