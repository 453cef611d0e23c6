// The C frames of a fault.
#pragma once

#include <ucontext.h>

#include "setup.h"

namespace cheri::helper {

/// Maps the library's full symbol table, if it has one, so that static functions have names too.
void readSymbols(void *library, const char *path);

/// Writes the calling thread's frames: from where `signal` came, if that is not null, and up to the
/// frame that holds `outermost`. The helper's own are left out.
void writeFrames(wire::Report &report, const ucontext_t *signal, const void *outermost);

} // namespace cheri::helper
