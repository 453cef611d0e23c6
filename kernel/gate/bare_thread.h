// A thread that the C library does not know, for a call that needs state of Linux's to itself. A
// thread of the library's would need `unshare`, which containers forbid.
#pragma once

#include <functional>

#include "cheri/kernel/host.h"

namespace cheri::kernel {

/// Whether the thread has the host's table of file descriptors, or a copy.
enum class BareFiles : bool { Hosts, Own };

/// Runs `call` on a thread with a `umask` of its own, and waits for that to end. `call` must do
/// nothing but `hostCall`, and must not wait for long.
Result onBareThread(BareFiles files, const std::function<Result()> &call);

} // namespace cheri::kernel
