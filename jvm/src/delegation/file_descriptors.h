// The `java.io.FileDescriptor`s that sandboxes have been passed. A sandbox gets a copy of each, so
// that Java's close cannot leave it with a number that the JVM has used again. The copy is closed
// when Java closes the original. All of this is thread-safe, and may run Java.
#pragma once

#include "sandboxes/instance.h"

namespace cheri::jvm {

void initializeFileDescriptors(JNIEnv *env);

/// The process's own number for it, which is negative once it has been closed.
int hostNumberOf(JNIEnv *env, jobject file);

/// The sandbox's number for it, which stays the same, or -1 if it has been closed. Throws
/// `Exhausted` at the policy's `descriptors`.
int delegateFileDescriptor(JNIEnv *env, Instance &instance, jobject file);

/// `NativeRuntime` documents these.
void revokeFileDescriptor(JNIEnv *env, jobject file);
jboolean revokeClosedFileDescriptors(JNIEnv *env);

} // namespace cheri::jvm
