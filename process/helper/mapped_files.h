// Direct buffers over a file that the library has mapped shared and read-only. The JVM maps the
// same file, so Java sees it change.
#pragma once

#include "lane.h"

namespace cheri::helper {

/// The request for a buffer over read-only memory. It is for a copy unless a file lies behind.
Message lendReadOnly(Lane &lane, uint64_t address, uint64_t size);

/// Says that whatever was mapped in the range may have gone. Safe anywhere.
void noteRemapped(uint64_t start, uint64_t size);
/// Has the JVM let go of the files that the library has unmapped. False after a fault.
[[nodiscard]] bool releaseUnmappedFiles(Lane &lane);

} // namespace cheri::helper
