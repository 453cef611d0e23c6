#include "cheri/policy/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "cheri/format.h"
#include "text.h"
#include "values.h"

namespace cheri::policy {
namespace {

constexpr IpAddress kMappedIpv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr uint8_t kMappedBits = 96;
constexpr uint8_t kAddressBits = 128;

IpAddress leadingBits(IpAddress address, int bits) {
  for (uint8_t &byte : address) {
    byte &= 0xff00 >> std::clamp(bits, 0, 8);
    bits -= 8;
  }
  return address;
}

bool isIpv4(const IpAddress &address) { return leadingBits(address, kMappedBits) == kMappedIpv4; }

std::string toString(const IpAddress &address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (isIpv4(address))
    return inet_ntop(AF_INET, &address[kMappedBits / 8], text.data(), text.size());
  return cheri::format("[{}]", inet_ntop(AF_INET6, address.data(), text.data(), text.size()));
}

bool resolvesTo(const std::string &name, const IpAddress &address) {
  addrinfo *found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0)
    return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next)
    if (const auto endpoint = toEndpoint(found->ai_addr, found->ai_addrlen);
        endpoint && endpoint->address == address)
      return true;
  return false;
}

/// A last label that starts with a digit is a mistyped address, which a resolver might guess at.
bool isHostName(std::string_view host) {
  const std::string_view last = host.substr(host.rfind('.') + 1);
  return host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos &&
         !last.empty() && last.find_first_of("0123456789") != 0;
}

void parseHost(const std::string &host, EndpointPattern &pattern) {
  if (host == "*")
    return;
  if (isHostName(host)) {
    pattern.name = host;
    return;
  }
  const size_t slash = host.find('/');
  const std::string address = host.substr(0, slash);
  uint8_t implied = 0;
  pattern.network = kMappedIpv4;
  if (inet_pton(AF_INET, address.c_str(), &pattern.network[kMappedBits / 8]) == 1)
    implied = kMappedBits;
  else if (!address.starts_with('[') || !address.ends_with(']') ||
           inet_pton(AF_INET6, address.substr(1, address.size() - 2).c_str(),
                     pattern.network.data()) != 1)
    throw Mistake(quote(host) + " is not a host; write a name, 10.0.0.1, 10.0.0.0/8, [::1] or *");
  pattern.prefix = kAddressBits;
  if (slash != std::string::npos)
    pattern.prefix = implied + parseCount(host.substr(slash + 1), 0, kAddressBits - implied);
  pattern.network = leadingBits(pattern.network, pattern.prefix);
}

void parsePorts(std::string_view ports, EndpointPattern &pattern) {
  if (ports == "*") {
    pattern.lastPort = UINT16_MAX;
    return;
  }
  const size_t dash = ports.find('-');
  pattern.firstPort = pattern.lastPort = parseCount(trim(ports.substr(0, dash)), 0, UINT16_MAX);
  if (dash != std::string_view::npos)
    pattern.lastPort = parseCount(trim(ports.substr(dash + 1)), pattern.firstPort, UINT16_MAX);
}

} // namespace

EndpointPattern parseEndpoint(const Item &item) {
  const std::string_view text = item.text;
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']') ||
      text.find("://") != std::string_view::npos)
    throw Mistake(quote(text) + " is not host:port, such as localhost:8080 or 10.0.0.1:*");
  EndpointPattern pattern;
  parseHost(lowerCase(trim(text.substr(0, colon))), pattern);
  parsePorts(trim(text.substr(colon + 1)), pattern);
  return pattern;
}

std::optional<Endpoint> toEndpoint(const sockaddr *address, size_t size) {
  Endpoint endpoint{.address = kMappedIpv4, .port = 0};
  if (size >= sizeof(sockaddr_in) && address->sa_family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, address, sizeof ipv4);
    std::memcpy(&endpoint.address[kMappedBits / 8], &ipv4.sin_addr, sizeof ipv4.sin_addr);
    endpoint.port = ntohs(ipv4.sin_port);
  } else if (size >= sizeof(sockaddr_in6) && address->sa_family == AF_INET6) {
    sockaddr_in6 ipv6{};
    std::memcpy(&ipv6, address, sizeof ipv6);
    std::memcpy(endpoint.address.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
    endpoint.port = ntohs(ipv6.sin6_port);
  } else {
    return std::nullopt;
  }
  return endpoint;
}

bool covers(const EndpointPattern &pattern, const Endpoint &endpoint) {
  if (endpoint.port < pattern.firstPort || endpoint.port > pattern.lastPort)
    return false;
  if (!pattern.name.empty())
    return resolvesTo(pattern.name, endpoint.address);
  return leadingBits(endpoint.address, pattern.prefix) == pattern.network;
}

std::string toString(const Endpoint &endpoint) {
  return cheri::format("{}:{}", toString(endpoint.address), endpoint.port);
}

std::string toString(const EndpointPattern &pattern) {
  std::string text = pattern.name;
  if (text.empty())
    text = pattern.prefix == 0 ? "*" : toString(pattern.network);
  if (pattern.prefix != 0 && pattern.prefix != kAddressBits)
    text += cheri::format("/{}", pattern.prefix - (isIpv4(pattern.network) ? kMappedBits : 0));
  if (pattern.firstPort == 0 && pattern.lastPort == UINT16_MAX)
    return text + ":*";
  text += cheri::format(":{}", pattern.firstPort);
  return pattern.firstPort == pattern.lastPort ? text
                                               : cheri::format("{}-{}", text, pattern.lastPort);
}

} // namespace cheri::policy
