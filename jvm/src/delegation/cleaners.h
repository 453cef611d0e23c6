// Hooks the cleaner of each direct buffer that a sandbox uses. It runs when the buffer is
// collected, or earlier by `Unsafe.invokeCleaner`, and must not free memory that C can still reach.
#pragma once

#include "delegation/buffer_holds.h"

namespace cheri::jvm {

void initializeCleaners(JNIEnv *env);

/// Null if no cleaner frees `memory`, which is that of `buffer`. Faults if one has. Runs Java.
std::unique_ptr<BufferHold> holdBuffer(JNIEnv *env, jobject buffer, std::span<std::byte> memory);
/// The same for any object, or null.
std::unique_ptr<BufferHold> holdIfBuffer(JNIEnv *env, jobject object);

} // namespace cheri::jvm
