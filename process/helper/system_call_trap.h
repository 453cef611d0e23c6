// Linux fails a system call whose buffer has not been fetched, where the library's own access would
// have fetched it. So a second seccomp filter turns such calls into SIGSYS. It confines nothing.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace cheri::helper {

/// For all threads, from now on.
void trapSystemCalls();

/// Fetches the call's buffers and makes it. False if it is not one that this filter has trapped.
bool serveTrappedCall(const siginfo_t &info, ucontext_t &context);

} // namespace cheri::helper
