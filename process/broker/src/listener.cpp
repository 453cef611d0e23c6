#include "src/listener.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

namespace cheri::process {

Listener::Listener(HostFile file) : file_(std::move(file)) {
  // From Linux 6.6, each side then wakes the other on its own core.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, uint64_t);
  hostCall(SYS_ioctl, number(), kSetFlags, 1);
}

Result Listener::control(unsigned long request, const void *argument) const {
  for (;;)
    if (const Result result = hostCall(SYS_ioctl, number(), request, argument); result != -EINTR)
      return result;
}

bool Listener::canAdd() const { return add(0, number(), false) == -ENOENT; }

std::optional<Notification> Listener::receive() const {
  // The request would wait, whatever the file's flags.
  pollfd entry{.fd = number(), .events = POLLIN, .revents = 0};
  seccomp_notif received{};
  if (hostCall(SYS_poll, &entry, 1, 0) <= 0 || (entry.revents & POLLIN) == 0 ||
      hostCall(SYS_ioctl, number(), SECCOMP_IOCTL_NOTIF_RECV, &received) != 0)
    return std::nullopt;
  Notification notification{.id = received.id,
                            .thread = static_cast<int>(received.pid),
                            .number = static_cast<uint32_t>(received.data.nr),
                            .arguments = {}};
  std::ranges::copy(received.data.args, notification.arguments.begin());
  return notification;
}

bool Listener::isPending(uint64_t id) const {
  return control(SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

Result Listener::add(uint64_t id, int file, bool closeOnExec) const {
  // Answering in the same step would be quicker. But the helper could then close the file, and
  // find its locks still held by the host's copy.
  const seccomp_notif_addfd request{.id = id,
                                    .flags = 0,
                                    .srcfd = static_cast<uint32_t>(file),
                                    .newfd = 0,
                                    .newfd_flags = closeOnExec ? O_CLOEXEC : 0U};
  return control(SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

void Listener::answer(uint64_t id, Result result) const {
  const seccomp_notif_resp response{.id = id,
                                    .val = std::max<Result>(result, 0),
                                    .error = static_cast<int32_t>(std::min<Result>(result, 0)),
                                    .flags = 0};
  control(SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void Listener::letThrough(uint64_t id) const {
  const seccomp_notif_resp response{
      .id = id, .val = 0, .error = 0, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  control(SECCOMP_IOCTL_NOTIF_SEND, &response);
}

} // namespace cheri::process
