// A fence that a rare operation runs on every thread, so that a frequent one needs none.
#pragma once

namespace cheri::membarrier {

/// Whether Linux has it. This much is quick.
[[nodiscard]] bool exists();
/// The first call may take milliseconds. False if `fenceAllThreads` cannot work.
[[nodiscard]] bool prepare();
/// Prepares once, and remembers whether the fence works.
[[nodiscard]] bool isReady();
[[nodiscard]] bool fenceAllThreads();

} // namespace cheri::membarrier
