// `SO_RCVTIMEO` and `SO_SNDTIMEO` across signals. Linux starts such a timeout afresh each time that
// a call is repeated, so under a profiler's signals it would never end.
#pragma once

#include <functional>

#include "gate/buffers.h"

namespace cheri::kernel {

/// As `Caller::block`, for a call on the host's file `host`, which may be a socket. It gives
/// `expired` once the timeout has passed. The call receives into the guest if `direction` is `Out`.
Result blockOn(const Caller &caller, int host, Direction direction,
               const std::function<Result()> &call, Result expired = -EAGAIN);

/// Whether the socket has something to receive, and no error. If `waits`, this first waits for
/// either, for as long as a receive would.
bool awaitInput(const Caller &caller, int host, bool waits);

} // namespace cheri::kernel
