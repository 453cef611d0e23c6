// Socket addresses, and whether a policy's pattern covers one.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "cheri/kernel/endpoint.h"

namespace cheri::kernel {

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

} // namespace cheri::kernel
