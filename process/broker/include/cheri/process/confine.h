// The helper's own part in its confinement.
#pragma once

namespace cheri::process {

/// Call this first in `main`, in a program that a `Child` has started. It exits on failure.
///
/// Afterwards the file descriptors are 1, 2 and `Launch::files`, with 0 taken but leading nowhere.
/// `SIGPIPE` is ignored, as in a JVM. One more thread runs, unknown to the C library and with every
/// signal blocked, to take the file descriptors that Java delegates.
void confine();

} // namespace cheri::process
