// Starting a sandbox, and running its `JNI_OnUnload`.
#pragma once

#include "instance.h"

namespace cheri::jvm {

/// Runs libc's start-up, the constructors and `JNI_OnLoad`. Throws `Thrown` if one fails.
void start(JNIEnv *env, Instance &instance);

/// Runs what `Sandboxes.onRestart` was given. Throws `Thrown` if one fails.
void runRestartActions(JNIEnv *env, Instance &instance);

/// Runs `JNI_OnUnload`, if there is one, and then ends the sandbox. Does not wait, since hostile
/// code need never return.
void unload(std::shared_ptr<Instance> instance);

} // namespace cheri::jvm
