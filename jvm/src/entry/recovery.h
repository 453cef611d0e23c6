// What becomes of a sandbox after a fault.
#pragma once

#include "delegation/call.h"

namespace cheri::jvm {

/// Applies the policy's `on-fault` to a Global or Object sandbox. `call` has left the sandbox, but
/// still has its monitors. Returns whether this fault has restarted the sandbox.
[[gnu::cold]] bool decideRestart(const Call &call, const Fault &fault);

/// For a sandbox that carries on, once the call has let go of all it held: sees to what the call
/// had allocated and opened, now or soon. Returns whether that took a restart after all.
[[gnu::cold]] bool collectAfterFault(JNIEnv *env, Instance &instance, const Fault &fault);

/// Frees and closes what abandoned calls have left and nothing names. False if the sandbox's
/// threads did not all leave or call out within `patience`.
bool reclaimOrphans(Instance &instance, std::chrono::milliseconds patience);

} // namespace cheri::jvm
