// Waiting for file descriptors: `poll` and `select`, on a copy that holds the host's numbers.

#include <poll.h>
#include <sys/select.h>

#include <vector>

#include "gate/deadline.h"
#include "gate/interface.h"

namespace cheri::kernel {
namespace {

using Timeout = std::optional<Nanoseconds>;

/// Fills in each `revents`, and returns how many are not zero.
Result waitFor(Caller &caller, std::span<pollfd> entries, Timeout timeout) {
  std::vector<std::shared_ptr<OpenFile>> files;
  std::vector<pollfd> hosts;
  Result invalid = 0;
  for (pollfd &entry : entries) {
    const auto &file = files.emplace_back(caller.fileDescriptors().find(entry.fd));
    const bool isOpen = file && file->host >= 0;
    entry.revents = entry.fd >= 0 && !isOpen ? POLLNVAL : 0;
    invalid += entry.revents != 0 ? 1 : 0;
    hosts.push_back({.fd = isOpen ? file->host : -1, .events = entry.events, .revents = 0});
  }

  Result ready = caller.retry([&] { return hostCall(SYS_poll, hosts.data(), hosts.size(), 0); });
  if (ready == 0 && invalid == 0 && timeout != Nanoseconds()) {
    const Nanoseconds deadline = now() + timeout.value_or(Nanoseconds());
    ready = caller.block([&] {
      timespec left = toTimespec(timeUntil(deadline));
      return hostCall(SYS_ppoll, hosts.data(), hosts.size(), timeout ? &left : nullptr, nullptr,
                      0L);
    });
  }
  for (size_t index = 0; index < entries.size(); ++index)
    entries[index].revents = static_cast<short>(entries[index].revents | hosts[index].revents);
  return orThrow(ready) + invalid;
}

/// A pointer to an array of `pollfd`, then their count.
class PollArray : public Takes<uint64_t, unsigned> {
public:
  PollArray(Caller &caller, const Word *words)
      : start_(words[0]), count_(static_cast<unsigned>(words[1].value)) {
    if (count_ > std::max<uint32_t>(caller.authority().policy().fileDescriptors, FD_SETSIZE))
      throw Errno{EINVAL};
    std::ignore = caller.thread.writable(start_, count_ * sizeof(pollfd));
  }

  Result wait(Caller &caller, Timeout timeout) const {
    std::vector<pollfd> entries(count_);
    for (size_t index = 0; index < count_; ++index)
      entries[index] = caller.thread.load<pollfd>(start_ + (index * sizeof(pollfd)));
    const Result ready = waitFor(caller, entries, timeout);
    for (size_t index = 0; index < count_; ++index)
      caller.thread.store(start_ + (index * sizeof(pollfd)) + offsetof(pollfd, revents),
                          entries[index].revents);
    return ready;
  }

private:
  Pointer start_;
  size_t count_;
};

Result poll(Caller &caller, PollArray entries, int milliseconds) {
  return entries.wait(caller,
                      milliseconds < 0 ? Timeout() : std::chrono::milliseconds(milliseconds));
}

Result pollPrecisely(Caller &caller, PollArray entries, const Nullable<In<timespec>> &time) {
  return entries.wait(caller, time ? toDuration(time->value) : Timeout());
}

/// A pointer to an `fd_set`, or null. As on Linux, it need only have the words that `count`
/// reaches.
class Set : public Takes<uint64_t> {
public:
  Set(Caller &caller, const Word *words) : thread_(&caller.thread), start_(*words) {}

  [[nodiscard]] fd_set load(int count) const {
    fd_set set{};
    std::ranges::copy(bytes(count), reinterpret_cast<std::byte *>(&set));
    return set;
  }
  void store(int count, const fd_set &set) const {
    const std::span<std::byte> into = bytes(count);
    std::copy_n(reinterpret_cast<const std::byte *>(&set), into.size(), into.begin());
  }

private:
  [[nodiscard]] std::span<std::byte> bytes(int count) const {
    const size_t words = (std::min(count, FD_SETSIZE) + NFDBITS - 1) / NFDBITS;
    return thread_->writable(start_, start_.isNull() ? 0 : words * sizeof(fd_mask));
  }

  Thread *thread_;
  Pointer start_;
};

/// For each of the three sets of `select`.
constexpr std::array<short, 3> kAsked{POLLIN, POLLOUT, POLLPRI};
constexpr std::array<short, 3> kReady{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

bool isReady(const pollfd &entry, size_t kind) {
  return (entry.events & kAsked[kind]) != 0 && (entry.revents & kReady[kind]) != 0;
}

/// `poll` always reports a hang-up or an error, but `select` waits on if no set asks for it.
void waitForSets(Caller &caller, std::vector<pollfd> &entries, Timeout timeout) {
  const Nanoseconds deadline = now() + timeout.value_or(Nanoseconds());
  const auto counts = [](const pollfd &entry) {
    return (entry.revents & POLLNVAL) != 0 || isReady(entry, 0) || isReady(entry, 1) ||
           isReady(entry, 2);
  };
  while (waitFor(caller, entries, timeout ? timeUntil(deadline) : Timeout()) != 0 &&
         std::ranges::none_of(entries, counts))
    std::erase_if(entries, [](const pollfd &entry) { return entry.revents != 0; });
}

Result selectFor(Caller &caller, int count, const std::array<const Set *, 3> &sets,
                 Timeout timeout) {
  if (count < 0)
    return -EINVAL;
  const std::array asked{sets[0]->load(count), sets[1]->load(count), sets[2]->load(count)};
  std::vector<pollfd> entries;
  for (int number = 0; number < std::min(count, FD_SETSIZE); ++number) {
    int events = 0;
    for (size_t kind = 0; kind < sets.size(); ++kind)
      if (FD_ISSET(number, &asked[kind]))
        events |= kAsked[kind];
    if (events != 0)
      entries.push_back({.fd = number, .events = static_cast<short>(events), .revents = 0});
  }
  waitForSets(caller, entries, timeout);

  Result ready = 0;
  std::array<fd_set, 3> answers{};
  for (const pollfd &entry : entries) {
    if ((entry.revents & POLLNVAL) != 0)
      return -EBADF;
    for (size_t kind = 0; kind < sets.size(); ++kind) {
      if (isReady(entry, kind)) {
        FD_SET(entry.fd, &answers[kind]);
        ++ready;
      }
    }
  }
  for (size_t kind = 0; kind < sets.size(); ++kind)
    sets[kind]->store(count, answers[kind]);
  return ready;
}

Result select(Caller &caller, int count, const Set &readable, const Set &writable,
              const Set &exceptional, const Nullable<In<timeval>> &time) {
  Timeout timeout;
  if (time) {
    if (time->value.tv_usec < 0 || time->value.tv_usec >= std::micro::den)
      return -EINVAL;
    timeout = toDuration({.tv_sec = time->value.tv_sec, .tv_nsec = time->value.tv_usec * 1000});
  }
  return selectFor(caller, count, {&readable, &writable, &exceptional}, timeout);
}

Result selectPrecisely(Caller &caller, int count, const Set &readable, const Set &writable,
                       const Set &exceptional, const Nullable<In<timespec>> &time) {
  return selectFor(caller, count, {&readable, &writable, &exceptional},
                   time ? toDuration(time->value) : Timeout());
}

using enum Admission;
constexpr std::array kRows{
    row<poll>(SYS_poll, Syscall),
    row<pollPrecisely>(SYS_ppoll, Syscall),
    row<select>(SYS_select, Syscall),
    row<selectPrecisely>(SYS_pselect6, Syscall),
};

} // namespace

std::span<const Row> pollCalls() { return kRows; }

} // namespace cheri::kernel
