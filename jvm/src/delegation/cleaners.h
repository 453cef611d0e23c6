// Hooks the cleaner of each direct buffer that a sandbox uses. It runs when the buffer is
// collected, or earlier by `Unsafe.invokeCleaner`, and must not free memory that C can still reach.
// Under the agent, the same goes for `Unsafe.freeMemory` and the buffers that have no cleaner.
#pragma once

#include "delegation/buffer_holds.h"

namespace cheri::jvm {

void initializeCleaners(JNIEnv *env);

/// Null if nothing known frees `memory`, which is that of `buffer`. Faults if something has. Runs
/// Java.
std::unique_ptr<BufferHold> holdBuffer(JNIEnv *env, jobject buffer, std::span<std::byte> memory);
/// The same for any object, or null.
std::unique_ptr<BufferHold> holdIfBuffer(JNIEnv *env, jobject object);
/// Gives a buffer from `NewDirectByteBuffer` a cleaner that runs `action`. Where the JVM has no
/// cleaners, the action runs once the buffer has been collected.
void addCleaner(JNIEnv *env, jobject buffer, jobject action);
/// Has a buffer with no cleaner refused from now on, and its views too.
void markFreed(JNIEnv *env, jobject buffer);

} // namespace cheri::jvm
