// The gate's hooks into the JVM: the log, the security manager, pins and threads.
#pragma once

#include "cheri/kernel/supervisor.h"
#include "host/java_vm.h"

namespace cheri::jvm {

/// Serves every sandbox, by way of the current thread's innermost call.
kernel::Supervisor &supervisor();

/// Looks now, for the sake of what runs at exit, when the JVM can no longer be asked.
void noteSecurityManager(JNIEnv *env);
/// From now on, no thread asks the JVM whether it has one: the JVM may have stopped.
void noteExit();

} // namespace cheri::jvm
