// The JDK's own ways to allocate, free and count memory outside its heap.
#pragma once

#include <array>
#include <optional>

#include "host/java_vm.h"

namespace cheri::jvm {

void initializeDirectMemory(JNIEnv *env);

// These run the methods of `Unsafe`, and so need a JVM that has it.

[[nodiscard]] jlong allocateUnsafe(JNIEnv *env, jlong size);
void freeUnsafe(JNIEnv *env, jlong address);

// These count a buffer towards `MaxDirectMemorySize`, or do nothing if the JVM has no such limit.

void reserveDirect(JNIEnv *env, jlong size, jint capacity);
void unreserveDirect(JNIEnv *env, jlong size, jint capacity);
[[nodiscard]] jlong directLimit(JNIEnv *env);

/// The address, size and capacity that a cleaner's action would free and unreserve, if it is the
/// JDK's own for an allocated buffer.
[[nodiscard]] std::optional<std::array<jlong, 3>> allocationOf(JNIEnv *env, jobject action);

} // namespace cheri::jvm
