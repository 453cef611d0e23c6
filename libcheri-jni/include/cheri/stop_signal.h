// How one thread gets another's attention.
#pragma once

namespace cheri {

/// The signal that makes a thread look at its calls. The JDK uses SIGRTMAX - 2 for its channels.
/// On a thread that is in a sandbox, it is harmless, and makes a waiting system call give `EINTR`.
int stopSignal();

} // namespace cheri
