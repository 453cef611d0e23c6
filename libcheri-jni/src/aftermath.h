// What the machine does about the state that an abandoned call has left.
#pragma once

#include "call.h"

namespace cheri {

/// The one way out of a call that has faulted, once its frames are gone. It deals with the call's
/// locks and blocks, and throws `fault` with its `aftermath` filled in.
[[noreturn, gnu::cold]] void fail(const Call &call, Fault fault);

} // namespace cheri
