// Shortening a file that a sandbox may have mapped, and lent to its host.
#pragma once

#include "cheri/lent_files.h"
#include "gate/caller.h"

namespace cheri::kernel {

/// Comes before the host's `file` is cut down to `size` bytes. Throws `EBUSY` if that must not be.
inline void prepareToShrink(const Caller &caller, int file, off_t size) {
  if (size >= 0 && !saveLentBytes(file, size))
    caller.deny(EBUSY,
                "refused to shorten a file while direct buffers map data that it would lose, "
                "and that cannot be saved; drop those buffers first");
}

} // namespace cheri::kernel
