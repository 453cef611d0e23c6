// The host's read-only mappings of the files that helpers have mapped. See `viewFile`.
#pragma once

#include <cstdint>

namespace cheri {

/// How many bytes to replace with zeroes, from a page that its file no longer has. Scattered pages
/// could use up the process's mappings, so after a while it is the whole rest of a view. A signal
/// handler may call it.
[[nodiscard]] uint64_t bytesToReplace(uint64_t page);

} // namespace cheri
