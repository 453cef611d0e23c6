// The machine's two signal handlers: one stops a thread, and one survives a mapped file's end.
#pragma once

#include "host_thread.h"

namespace cheri {

/// Installs the handlers once, and lets the calling thread receive the signal that stops it.
void prepareSignals();

void interrupt(const HostThread &thread);

} // namespace cheri
