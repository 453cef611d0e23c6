// The signals that the helper needs for itself, and the report of a crash.
#pragma once

namespace cheri::helper {

void handleSignals();

/// Lets the calling thread report that its stack has overflowed.
void useSignalStack();
void releaseSignalStack();

[[noreturn]] void stopForGood();

} // namespace cheri::helper
