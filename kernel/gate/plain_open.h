// Opening a plain path, so that a link which has appeared in it since fails the call.
#pragma once

#include <string>

#include "gate/file_mask.h"

namespace cheri::kernel {

/// As `open`, but any symbolic link that it would follow gives an error. `path` is absolute, and
/// may end with a slash. A file is created under `mask`.
Result openPlain(const std::string &path, int flags, mode_t mode, const FileMask &mask);

/// Whether `open` may make a file with these flags.
bool creates(int flags);

} // namespace cheri::kernel
