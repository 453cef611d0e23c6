// Sockets for the gate's tests, all on the loopback interface.
#pragma once

#include <netinet/in.h>

#include "harness.h"

namespace cheri::kernel {

inline sockaddr_in loopback(uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

/// A socket of the test's own, on a free port of the loopback interface.
struct Server {
  explicit Server(int type, sockaddr_in local = loopback(0))
      : socket(::socket(AF_INET, type, 0)), address(local) {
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
  sockaddr_in address;
};

template <typename Address> int64_t connectTo(Probe &probe, const Address &address) {
  const int64_t socket = probe.call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  const int64_t result = probe.call(SYS_connect, socket, probe.copy(address), sizeof address);
  return result < 0 ? result : socket;
}

/// A pair of connected local sockets in the sandbox.
inline std::array<int, 2> makePair(Probe &probe, int type) {
  const Pointer ends = probe.allocate(2 * sizeof(int));
  EXPECT_EQ(probe.call(SYS_socketpair, AF_UNIX, type, 0, ends), 0);
  return probe.load<std::array<int, 2>>(ends);
}

} // namespace cheri::kernel
