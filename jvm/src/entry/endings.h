// Gives a sandbox's C library the last word when a stream, a thread, the sandbox or the process
// ends. The code is hostile, so each of these takes a bounded time.
#pragma once

#include <span>

#include "sandboxes/instance.h"

namespace cheri::jvm {

/// Writes what stdio has buffered, even in a sandbox that has been retired.
void flushStreams(Instance &instance) noexcept;
/// Closes streams that nothing names, by their addresses.
void closeStreams(Instance &instance, std::span<const uint64_t> streams) noexcept;

/// For `SandboxOptions::threadEnding`: runs the thread's key and `thread_local` destructors. Only
/// the policy's `timeout` bounds them.
void endThread(Sandbox &sandbox) noexcept;

/// While a sandbox is watched, the process's exit flushes it. A Global one first runs its `atexit`
/// handlers and destructors.
void watchForExit(Instance &instance);
void stopWatchingForExit(Instance &instance);
} // namespace cheri::jvm
