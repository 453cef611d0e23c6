// The background revoker, which takes back what idle sandboxes have leaked. Its thread is Java's.
#pragma once

namespace cheri::jvm {

/// Sweeps the listed sandboxes that are due. Returns whether any are still listed.
bool revokeIdle();

} // namespace cheri::jvm
