// The machine's signal handlers: for stops, a mapped file's end, and unknown instructions.
#pragma once

#include "host_thread.h"

namespace cheri {

/// Installs the handlers once, and lets the calling thread receive the signal that stops it.
void prepareSignals();

void interrupt(const HostThread &thread);

} // namespace cheri
