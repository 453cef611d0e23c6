// Frees what belongs to Java objects that have been collected.
#pragma once

#include <memory>

#include "java_vm.h"

namespace cheri::jvm {

class Bindings;

/// Owns a library until its host is collected.
Bindings &adopt(JNIEnv *env, std::shared_ptr<Bindings> bindings);
/// Has `reap` run soon after `object` is collected.
void watch(JNIEnv *env, jobject object);
void reap(JNIEnv *env);
/// Waits a little for the threads that are freeing what they found before this one looked.
void awaitOtherReaps();

} // namespace cheri::jvm
