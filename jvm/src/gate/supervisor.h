// The gate's hooks into the JVM: the log, the security manager, pins and threads.
#pragma once

#include "cheri/kernel/supervisor.h"
#include "host/java_vm.h"

namespace cheri::jvm {

/// Serves every sandbox, by way of the current thread's innermost call.
kernel::Supervisor &supervisor();

/// Looks now, for the sake of what runs at exit, when the JVM can no longer be asked.
void noteSecurityManager(JNIEnv *env);

} // namespace cheri::jvm
