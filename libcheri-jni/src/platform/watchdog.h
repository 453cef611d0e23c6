// The thread that enforces timeouts, and keeps signalling a thread until it has stopped.
#pragma once

#include "platform/host_thread.h"

namespace cheri::watchdog {

/// Run after setting a thread's deadline. The watchdog starts on first use, and sleeps when it has
/// had nothing to watch for a second. Throws `Exhausted` if it cannot start.
void wake();

/// Makes `thread` look at its calls, even if it spins or is blocked in the gate.
void alert(HostThread &thread);

} // namespace cheri::watchdog
