#include "gate/socket_wait.h"

#include <poll.h>
#include <sys/socket.h>

#include "gate/deadline.h"

namespace cheri::kernel {
namespace {

/// Zero if there is none, as for what is no socket.
Nanoseconds timeoutOf(int host, Direction direction) {
  timeval time{};
  socklen_t size = sizeof time;
  hostCall(SYS_getsockopt, host, SOL_SOCKET,
           direction == Direction::Out ? SO_RCVTIMEO : SO_SNDTIMEO, &time, &size);
  return toDuration({.tv_sec = time.tv_sec, .tv_nsec = time.tv_usec * 1000});
}

} // namespace

Result blockOn(const Caller &caller, int host, Direction direction,
               const std::function<Result()> &call, Result expired) {
  const Nanoseconds start = now();
  bool isRepeat = false;
  return caller.block([&] {
    const Nanoseconds timeout =
        std::exchange(isRepeat, true) ? timeoutOf(host, direction) : Nanoseconds();
    if (timeout == Nanoseconds())
      return call();
    const short event = direction == Direction::Out ? POLLIN : POLLOUT;
    pollfd entry{.fd = host, .events = event, .revents = 0};
    timespec left = toTimespec(timeUntil(start + timeout));
    const Result ready = hostCall(SYS_ppoll, &entry, 1, &left, nullptr, 0L);
    if (ready <= 0)
      return ready == 0 ? expired : ready;
    return call();
  });
}

bool awaitInput(const Caller &caller, int host, bool waits) {
  const Nanoseconds timeout = waits ? timeoutOf(host, Direction::Out) : Nanoseconds();
  const Nanoseconds deadline = now() + timeout;
  pollfd entry{.fd = host, .events = POLLIN, .revents = 0};
  const Result ready = caller.block([&] {
    timespec left = toTimespec(timeUntil(deadline));
    const bool isEndless = waits && timeout == Nanoseconds();
    return hostCall(SYS_ppoll, &entry, 1, isEndless ? nullptr : &left, nullptr, 0L);
  });
  return ready > 0 && (entry.revents & POLLERR) == 0;
}

} // namespace cheri::kernel
