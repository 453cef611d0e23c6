// The porter: a thread that takes, closes and shows file descriptors when the host asks. Linux
// lets a broker add one only during a notified call, and remove none.

#include <fcntl.h>
#include <sched.h>

#include <cerrno>
#include <csignal>

#include "confine/steps.h"
#include "protocol.h"

namespace cheri::process {
namespace {

int32_t run(const Errand &errand, int received) {
  switch (errand.kind) {
  case Errand::Kind::Take:
    if (received >= 0 && errand.number != 0)
      rawCall(SYS_fcntl, received, F_SETFD, FD_CLOEXEC);
    return received >= 0 ? received : -EMFILE;
  case Errand::Kind::Close:
    return static_cast<int32_t>(rawCall(SYS_close, errand.number));
  case Errand::Kind::Show:
    return 0;
  }
  return -EINVAL;
}

int serveErrands(void *argument) {
  const auto socket = static_cast<int>(reinterpret_cast<intptr_t>(argument));
  for (;;) {
    Errand errand{};
    Envelope request(&errand, sizeof errand);
    const long size = request.receive(socket, true);
    if (size == -EINTR)
      continue;
    // If this returned, an old glibc would end the whole process.
    if (size != sizeof errand)
      rawCall(size == 0 ? SYS_exit_group : SYS_exit, 0);
    int32_t answer = run(errand, request.file());
    Envelope reply(&answer, sizeof answer);
    if (const long sent =
            reply.send(socket, errand.kind == Errand::Kind::Show ? errand.number : -1);
        sent < 0) {
      answer = static_cast<int32_t>(sent);
      reply.send(socket, -1);
    }
  }
}

} // namespace

long startPorter(int socket) {
  alignas(16) static std::array<char, 16 << 10> stack;
  // It borrows this thread's thread-locals, so no handler may run on it.
  const uint64_t all = -1;
  uint64_t before = 0;
  rawCall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  const int thread =
      clone(serveErrands, stack.data() + stack.size(),
            CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
            reinterpret_cast<void *>(intptr_t{socket}));
  const long result = thread < 0 ? -errno : 0;
  rawCall(SYS_rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof before);
  return result;
}

} // namespace cheri::process
