// The calls that the JVM makes, and how one ends early.
#pragma once

#include <mutex>

#include "cheri/fault.h"
#include "lane.h"

namespace cheri::helper {

/// Runs the call that is in the lane's mailbox, and gives the letter that ends it. It unlocks
/// `turn` once it has read the mailbox.
Message runCall(Lane &lane, wire::Order order, std::unique_lock<Mutex> &turn);

/// Gives Java what `call` has written, and lets go of what it holds. A null `call` is the whole
/// thread. False after a fault.
[[nodiscard]] bool leaveCall(Lane &lane, const CallFrame *call);

/// After a fault: jumps to the start of the thread's innermost call. No frame of the helper's on
/// the way may own anything.
[[noreturn]] void abandonCall();

/// Has the JVM make a fault of it, and abandons the call.
[[noreturn]] void fail(FaultKind kind, const char *function, const char *problem);
[[noreturn]] void failForStaleHandle(uint64_t address);

} // namespace cheri::helper
