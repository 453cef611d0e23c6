// The gate's hooks into the JVM: the log, the security manager, pins and threads.
#pragma once

#include "cheri/kernel/supervisor.h"

namespace cheri::jvm {

/// Serves every sandbox, by way of the current thread's innermost call.
kernel::Supervisor &supervisor();

} // namespace cheri::jvm
