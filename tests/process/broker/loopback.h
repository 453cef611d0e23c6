// A socket of the test's own on the loopback address.
#pragma once

#include <netinet/in.h>

#include "harness.h"

namespace cheri::process {

inline sockaddr_in loopbackAt(uint16_t port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(port),
          .sin_addr = {htonl(INADDR_LOOPBACK)},
          .sin_zero = {}};
}

struct Loopback {
  explicit Loopback(int type) : file(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(file.number(), reinterpret_cast<sockaddr *>(&address), size), 0);
    getsockname(file.number(), reinterpret_cast<sockaddr *>(&address), &size);
    listen(file.number(), 8);
  }

  [[nodiscard]] std::string grant() const {
    return "probe.connect = 127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "\n";
  }
  [[nodiscard]] std::string receive() const {
    std::array<char, 64> bytes{};
    isReadable(file.number(), 30'000);
    recv(file.number(), bytes.data(), bytes.size() - 1, 0);
    return bytes.data();
  }

  HostFile file;
  sockaddr_in address = loopbackAt(0);
};

} // namespace cheri::process
