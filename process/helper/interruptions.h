// Which system calls a signal handler of the library's interrupts.
#pragma once

#include <csignal>

namespace cheri::helper {

/// As `sigaction`, for a signal that the helper does not need itself.
int setAction(int signal, const struct sigaction *action, struct sigaction *previous);

} // namespace cheri::helper
