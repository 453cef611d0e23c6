// Clocks and sleep.

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include "gate/deadline.h"
#include "gate/interface.h"

namespace cheri::kernel {
namespace {

/// A negative ID would name another process, or one of the host's file descriptors.
struct Clock : Takes<clockid_t> {
  Clock(Caller & /*caller*/, const Word *words) : id(static_cast<clockid_t>(words->value)) {
    if (id < 0)
      throw Errno{EINVAL};
  }
  clockid_t id;
};

Result getTime(Caller & /*caller*/, Clock clock, Out<timespec> time) {
  // The libc's function answers without entering Linux.
  return time.fill([&](timespec *into) { return clock_gettime(clock.id, into) == 0 ? 0 : -errno; });
}

Result getResolution(Caller & /*caller*/, Clock clock, const Nullable<Out<timespec>> &resolution) {
  timespec value{};
  orThrow(hostCall(SYS_clock_getres, clock.id, &value));
  if (resolution)
    resolution->store(value);
  return 0;
}

Result getTimeOfDay(Caller & /*caller*/, const Nullable<Out<timeval>> &time) {
  return time ? time->fill([](timeval *into) { return gettimeofday(into, nullptr); }) : 0;
}

Result getSeconds(Caller & /*caller*/, const Nullable<Out<time_t>> &into) {
  const time_t seconds = time(nullptr);
  if (into)
    into->store(seconds);
  return seconds;
}

Result getProcessTimes(Caller & /*caller*/, const Nullable<Out<tms>> &times) {
  const auto call = [](tms *into) { return hostCall(SYS_times, into); };
  return times ? times->fill(call) : call(nullptr);
}

Result getUsage(Caller & /*caller*/, int who, Out<rusage> usage) {
  return usage.fill([&](rusage *into) { return hostCall(SYS_getrusage, who, into); });
}

/// File locks belong to the whole sandbox, and its successor cannot have them until the last call
/// has left. A call that sleeps there is most likely retrying one that an abandoned call held.
void refuseToPollForLocks(const Caller &caller) {
  if (caller.thread.sandbox().superseded() && caller.fileDescriptors().holdsLocks())
    throw caller.restarted("sleeps while the sandbox holds file locks");
}

// No signal cuts a sleep short, so the time that remains is never written.

Result sleepOnClock(Caller &caller, Clock clock, int flags, In<timespec> time) {
  refuseToPollForLocks(caller);
  const bool isAbsolute = (flags & TIMER_ABSTIME) != 0;
  const clockid_t id = !isAbsolute && clock.id == CLOCK_REALTIME ? CLOCK_MONOTONIC : clock.id;
  if (id == CLOCK_REALTIME_ALARM || id == CLOCK_BOOTTIME_ALARM)
    return -EPERM;
  const timespec deadline =
      toTimespec(toDuration(time.value) + (isAbsolute ? Nanoseconds() : now(id)));
  return caller.blockingCall(SYS_clock_nanosleep, id, TIMER_ABSTIME, &deadline, nullptr);
}

Result sleep(Caller &caller, In<timespec> time) {
  refuseToPollForLocks(caller);
  const timespec deadline = toTimespec(toDuration(time.value) + now());
  return caller.blockingCall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline,
                             nullptr);
}

Result pause(Caller &caller) { return caller.blockingCall(SYS_pause); }

using enum Admission;
constexpr std::array kRows{
    row<getTime>(SYS_clock_gettime, Syscall),
    row<getResolution>(SYS_clock_getres, Syscall),
    row<getTimeOfDay>(SYS_gettimeofday, Syscall),
    row<getSeconds>(SYS_time, Syscall),
    row<getProcessTimes>(SYS_times, Syscall),
    row<getUsage>(SYS_getrusage, Syscall),
    row<sleepOnClock>(SYS_clock_nanosleep, Syscall),
    row<sleep>(SYS_nanosleep, Syscall),
    row<pause>(SYS_pause, Syscall),
};

} // namespace

std::span<const Row> clockCalls() { return kRows; }

} // namespace cheri::kernel
