// The life of a sandbox: it is created, started and ended.
#pragma once

#include "sandboxes/instance.h"

namespace cheri::jvm {

/// Runs no sandboxed code. The arguments are as for `Instance`. The sandbox ends with the last copy
/// of the result; `Instance::share` only keeps its memory. Throws `Exhausted`.
std::shared_ptr<Instance> create(JNIEnv *env, std::shared_ptr<LoadedClass> loaded,
                                 const Berth *berth, jobject owner);

/// Runs libc's start-up, the constructors and `JNI_OnLoad`. Throws `Thrown` if one fails.
void start(JNIEnv *env, Instance &instance);

/// Runs what `Sandboxes.onRestart` was given. Throws `Thrown` if one fails.
void runRestartActions(JNIEnv *env, Instance &instance);

/// Ends the calls and threads inside, flushes the streams, and drops the file locks.
void end(Instance &instance, std::string_view reason);

/// Runs `JNI_OnUnload`, if there is one, and then ends the sandbox. Does not wait, since hostile
/// code need never return.
void unload(std::shared_ptr<Instance> instance);

} // namespace cheri::jvm
