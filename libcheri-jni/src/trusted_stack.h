// The visits of one operating-system thread, innermost first.
#pragma once

#include "thread_state.h"

namespace cheri {

enum class Stop : uint8_t { None, BusError, Retired, Timeout };

class TrustedStack {
public:
  /// Why the calling thread's calls in one sandbox must end. Safe in a signal handler.
  static Stop stopFor(const ThreadState &thread);

  /// Throws the fault for `stopFor`, and leaves the alert set only if some visit must still end.
  [[gnu::noinline]] static void checkStop(ThreadState &thread);

  static ThreadState *stateIn(const HostThread &host, const Sandbox &sandbox) {
    for (const VisitRecord *visit = host.visit; visit != nullptr; visit = visit->outer)
      if (&visit->thread->sandbox() == &sandbox)
        return &stateOf(*visit->thread);
    return nullptr;
  }

  [[gnu::noinline]] static void publishDeadline(HostThread &host);
};

} // namespace cheri
