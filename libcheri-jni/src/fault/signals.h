// The machine's signal handlers: for stops, a mapped file's end, and unknown instructions.
#pragma once

namespace cheri {

/// Installs the handlers once, and lets the calling thread receive the signal that stops it.
void prepareSignals();

} // namespace cheri
