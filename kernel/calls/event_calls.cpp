// `epoll` and `timerfd`. No signal reaches a sandbox, so the masks of the waits are ignored.

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "gate/deadline.h"
#include "gate/interface.h"

namespace cheri::kernel {
namespace {

using Timeout = std::optional<Nanoseconds>;

/// Linux takes ready files in turn, so those that do not fit come first in the next wait.
constexpr int kMostEvents = 512;

Result createWithFlags(Caller &caller, int flags) {
  return caller.install(HostFile(hostCall(SYS_epoll_create1, flags | EPOLL_CLOEXEC)), Right::Use,
                        (flags & EPOLL_CLOEXEC) != 0);
}

Result create(Caller &caller, int size) { return size > 0 ? createWithFlags(caller, 0) : -EINVAL; }

/// An event's data may be a pointer. No sweep can see a tag that Linux holds, so the pointer leaves
/// as a handle does for Java, and is cast when it comes back.
Result control(Caller &caller, const OwnFile &set, int operation, const AnyFile &file,
               Opaque wanted) {
  epoll_event event{};
  if (operation != EPOLL_CTL_DEL) {
    const Pointer data = caller.thread.loadCapability(wanted.pointer + offsetof(epoll_event, data));
    // EPOLLWAKEUP would keep the machine awake. Linux drops it for an ordinary user, too.
    event.events = caller.thread.load<uint32_t>(wanted.pointer) & ~EPOLLWAKEUP;
    event.data.u64 = data.address();
    caller.thread.expose(data.word());
  }
  return hostCall(SYS_epoll_ctl, set.host(), operation, file.host(), &event);
}

/// A pointer to room for events, then their count.
class Events : public Takes<uint64_t, int> {
public:
  Events(Caller &caller, const Word *words)
      : start_(words[0]), count_(static_cast<int>(words[1].value)) {
    if (count_ <= 0)
      throw Errno{EINVAL};
    std::ignore = caller.thread.writable(start_, count_ * sizeof(epoll_event));
  }

  /// Runs `wait(room, count)` on the host's memory, and stores the events that it gives.
  template <typename Wait> Result fill(Caller &caller, const Wait &wait) const {
    std::array<epoll_event, kMostEvents> ready;
    const Result count = orThrow(wait(ready.data(), std::min(count_, kMostEvents)));
    Pointer next = start_;
    for (const epoll_event &event : std::span(ready).first(count)) {
      caller.thread.store(next, uint32_t{event.events});
      caller.thread.storeCapability(next + offsetof(epoll_event, data),
                                    caller.thread.castHandle(event.data.u64));
      next = next + sizeof(epoll_event);
    }
    return count;
  }

private:
  Pointer start_;
  int count_;
};

Result wait(Caller &caller, const OwnFile &set, Events events, int milliseconds) {
  using std::chrono::ceil;
  return events.fill(caller, [&](epoll_event *room, int count) {
    const auto attempt = [&](long time) {
      return hostCall(SYS_epoll_wait, set.host(), room, count, time);
    };
    if (milliseconds == 0)
      return caller.retry([&] { return attempt(0); });
    if (milliseconds < 0)
      return caller.block([&] { return attempt(-1); });
    const Nanoseconds deadline = now() + std::chrono::milliseconds(milliseconds);
    return caller.block(
        [&] { return attempt(ceil<std::chrono::milliseconds>(timeUntil(deadline)).count()); });
  });
}

Result waitPrecisely(Caller &caller, const OwnFile &set, Events events,
                     const Nullable<In<timespec>> &time) {
  const Timeout deadline = time ? now() + toDuration(time->value) : Timeout();
  return events.fill(caller, [&](epoll_event *room, int count) {
    return caller.block([&] {
      const timespec left = toTimespec(timeUntil(deadline.value_or(Nanoseconds())));
      return hostCall(kEpollPwait2, set.host(), room, count, deadline ? &left : nullptr, nullptr,
                      0L);
    });
  });
}

Result createTimer(Caller &caller, clockid_t clock, int flags) {
  // These would wake the machine.
  if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM)
    return -EPERM;
  return caller.install(HostFile(hostCall(SYS_timerfd_create, clock, flags | TFD_CLOEXEC)),
                        Right::Use, (flags & TFD_CLOEXEC) != 0);
}

Result setTimer(Caller & /*caller*/, const OwnFile &timer, int flags, In<itimerspec> wanted,
                const Nullable<Out<itimerspec>> &previous) {
  const auto call = [&](itimerspec *into) {
    return hostCall(SYS_timerfd_settime, timer.host(), flags, &wanted.value, into);
  };
  return previous ? previous->fill(call) : call(nullptr);
}

Result getTimer(Caller & /*caller*/, const OwnFile &timer, Out<itimerspec> current) {
  return current.fill(
      [&](itimerspec *into) { return hostCall(SYS_timerfd_gettime, timer.host(), into); });
}

using enum Admission;
constexpr std::array kRows{
    row<create>(SYS_epoll_create, Syscall),        row<createWithFlags>(SYS_epoll_create1, Syscall),
    row<control>(SYS_epoll_ctl, Syscall),          row<wait>(SYS_epoll_wait, Syscall),
    row<wait>(SYS_epoll_pwait, Syscall),           row<waitPrecisely>(kEpollPwait2, Syscall),
    row<createTimer>(SYS_timerfd_create, Syscall), row<setTimer>(SYS_timerfd_settime, Syscall),
    row<getTimer>(SYS_timerfd_gettime, Syscall),
};

} // namespace

std::span<const Row> eventCalls() { return kRows; }

} // namespace cheri::kernel
