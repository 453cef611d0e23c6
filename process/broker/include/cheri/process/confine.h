// The helper's own part in its confinement.
#pragma once

namespace cheri::process {

/// Call this first in `main`, in a program that a `Child` has started. It exits on failure.
///
/// `Launch::files` move to numbers past the limit on file descriptors, in order, and this returns
/// the first. Below the limit only 1 and 2 are left, and 0, which is taken but leads nowhere.
/// `SIGPIPE` is ignored, as in a JVM. One more thread runs, unknown to the C library and with every
/// signal blocked, to take the file descriptors that Java delegates.
int confine();

} // namespace cheri::process
