// The JDK's own ways to allocate, free and count memory outside its heap.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "host/java_vm.h"

namespace cheri::jvm {

void initializeDirectMemory(JNIEnv *env);

// These run the methods of `Unsafe`, and so need a JVM that has it.

[[nodiscard]] jlong allocateUnsafe(JNIEnv *env, jlong size);
void freeUnsafe(JNIEnv *env, jlong address);

/// `action` is that of a cleaner, and has not run. If it is the JDK's own for an allocated buffer,
/// this gives back the memory's pages and its share of `MaxDirectMemorySize`. The caller must then
/// pass the memory to `freeHollow`, and never run the action.
[[nodiscard]] std::optional<std::span<std::byte>> hollowAllocation(JNIEnv *env, jobject action);
void freeHollow(JNIEnv *env, std::span<std::byte> memory);

} // namespace cheri::jvm
