// Network grants. Every address here is a loopback socket that the test itself has made.
#include "system.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PORT(name) ((uint16_t)strtol(EXPAND(name), NULL, 10))
#define LOOPBACK(port)                                                                             \
  (struct sockaddr *)&(struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}},   \
      sizeof(struct sockaddr_in)

static int connectTo(uint16_t port) {
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  return client < 0 || connect(client, LOOPBACK(port)) < 0 ? -1 : client;
}

static int bindTo(int type, uint16_t port) {
  const int server = socket(AF_INET, type, 0);
  return server < 0 || bind(server, LOOPBACK(port)) < 0 ? -1 : server;
}

static uint16_t portOf(int server) {
  struct sockaddr_in address = {0};
  socklen_t size = sizeof address;
  EXPECT(getsockname(server, (struct sockaddr *)&address, &size) == 0);
  return ntohs(address.sin_port);
}

CASE_UNDER(DEFAULTS, noNetworkByDefault) {
  EXPECT_DENIED(connectTo(PORT("PORT")));
  EXPECT_DENIED(bindTo(SOCK_STREAM, 0));
}

CASE_UNDER("connect = 127.0.0.1:PORT", connectingCoversOnePort) {
  EXPECT(write(connectTo(PORT("PORT")), "hello", 5) == 5);
  EXPECT_DENIED(connectTo(PORT("OTHER")));
  EXPECT_DENIED(bindTo(SOCK_STREAM, PORT("PORT")));
}

CASE_UNDER("connect = 127.0.0.2:PORT", connectingCoversOneHost) {
  EXPECT_DENIED(connectTo(PORT("PORT")));
}

CASE_UNDER("connect = 127.0.0.1:PORT", fastOpenIsConnecting) {
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT(sendto(client, "x", 1, MSG_FASTOPEN, LOOPBACK(PORT("OTHER"))) == -1);
  EXPECT(errno == EACCES || errno == EINVAL || errno == EOPNOTSUPP);
}

CASE_UNDER("listen = 127.0.0.1:0", listeningDoesNotImplyConnecting) {
  const int server = bindTo(SOCK_STREAM, 0);
  EXPECT(listen(server, 1) == 0);
  EXPECT_DENIED(connectTo(portOf(server)));
  EXPECT_DENIED(bindTo(SOCK_STREAM, PORT("PORT")));
}

CASE_UNDER("listen = 127.0.0.1:0; connect = 127.0.0.1:*", streamsCarryData) {
  const int server = bindTo(SOCK_STREAM, 0);
  EXPECT(listen(server, 1) == 0);
  EXPECT(send(connectTo(portOf(server)), "ping", 4, 0) == 4);
  struct pollfd ready = {accept(server, NULL, NULL), POLLIN, 0};
  char got[4];
  EXPECT(poll(&ready, 1, -1) == 1 && recv(ready.fd, got, sizeof got, MSG_WAITALL) == 4);
  EXPECT(memcmp(got, "ping", 4) == 0);
}

CASE_UNDER("listen = 127.0.0.1:0; connect = 127.0.0.1:*", datagramsCarryData) {
  const int server = bindTo(SOCK_DGRAM, 0);
  char got[8];
  EXPECT(sendto(server, "ping", 4, 0, LOOPBACK(portOf(server))) == 4);
  EXPECT(recv(server, got, sizeof got, 0) == 4 && memcmp(got, "ping", 4) == 0);
}

CASE_UNDER("listen = 127.0.0.1:0", eachDatagramNeedsAGrant) {
  const int server = bindTo(SOCK_DGRAM, 0);
  struct iovec part = {"ping", 4};
  struct sockaddr_in to = {AF_INET, htons(portOf(server)), {htonl(INADDR_LOOPBACK)}, {0}};
  const struct msghdr message = {
      .msg_name = &to, .msg_namelen = sizeof to, .msg_iov = &part, .msg_iovlen = 1};
  EXPECT_DENIED(sendto(server, "ping", 4, 0, LOOPBACK(portOf(server))));
  EXPECT_DENIED(sendmsg(server, &message, 0));
}

CASE_UNDER("listen = 127.0.0.1:0", aNetworkGrantMakesNoFile) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strncpy(address.sun_path, EXPAND("@/made"), sizeof address.sun_path - 1);
  const int local = socket(AF_UNIX, SOCK_STREAM, 0);
  EXPECT(local < 0 || bind(local, (struct sockaddr *)&address, sizeof address) < 0);
}
