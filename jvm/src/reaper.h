// Frees what belongs to Java objects that have been collected, and asks for a collection when
// sandboxes pile up. They do not fill the Java heap, so the JVM would see no reason for one.
#pragma once

#include <memory>

#include "java_vm.h"

namespace cheri::jvm {

class Bindings;

/// Owns a library until its host is collected.
Bindings &adopt(JNIEnv *env, std::shared_ptr<Bindings> bindings);
/// Holds on to `resource` until `object` is collected.
void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource);
/// Has `reap` run soon after `object` is collected.
void watch(JNIEnv *env, jobject object);
void reap(JNIEnv *env);

void countSandbox(int change);
/// Call this before making a sandbox. `isOwned` says that only a collection will end it.
void collectIfCrowded(JNIEnv *env, bool isOwned);
void collectGarbage(JNIEnv *env);

} // namespace cheri::jvm
