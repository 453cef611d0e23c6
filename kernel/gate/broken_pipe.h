// A sandbox class that writes to a broken pipe gets `EPIPE`, whatever its host does on SIGPIPE.
#pragma once

#include <csignal>

#include "gate/caller.h"

namespace cheri::kernel {

/// Runs a host call that writes up to `size` bytes to `file`. Only a program gets the signal.
template <typename Attempt>
Result withoutBrokenPipeSignal(const Caller &caller, const OpenFile &file, uint64_t size,
                               const Attempt &call) {
  const bool isBorrowed = file.owner.number() < 0;
  if (caller.isProgram() || !(isBorrowed || S_ISFIFO(file.type) || S_ISSOCK(file.type)))
    return call();
  sigset_t brokenPipe;
  sigset_t before;
  sigemptyset(&brokenPipe);
  sigaddset(&brokenPipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &brokenPipe, &before);
  const Result written = call();
  // A write that is cut short raises it too.
  if (written < 0 || static_cast<uint64_t>(written) != size) {
    const timespec noWait{};
    sigtimedwait(&brokenPipe, nullptr, &noWait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return written;
}

} // namespace cheri::kernel
