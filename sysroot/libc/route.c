// musl's resolver connects UDP sockets only to learn which addresses can be reached, for
// AI_ADDRCONFIG and to sort its answers. No policy grants that, so it is built to call this
// instead.
#include <cheri/gate_calls.h>
#include <sys/socket.h>

#include "port.h"

int __cheri_find_route(int socket, const struct sockaddr *address, socklen_t size) {
  if (__cheri_is_program)
    return connect(socket, address, size);
  return __syscall_ret(__syscall(CHERI_GATE_FIND_ROUTE, address, size));
}
