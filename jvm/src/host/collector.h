// Runs the JVM's garbage collector, and frees what belonged to the objects that it collects.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

/// Allocates garbage until the JVM collects by itself, which is cheap for objects that die young.
void provokeCollection(JNIEnv *env);
/// By `System.gc()`, which the JVM's options can turn off. Returns whether there was a collection.
bool suggestCollection(JNIEnv *env);
/// For when something would otherwise fail: it overrides those options.
void collectGarbage(JNIEnv *env);

} // namespace cheri::jvm
