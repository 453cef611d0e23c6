// Runs the JVM's garbage collector, and frees what belonged to the objects that it collects.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

/// By `System.gc()`, which the JVM's options can turn off. Returns whether there was a collection.
bool suggestCollection(JNIEnv *env);
/// For when something would otherwise fail: it overrides those options.
void collectGarbage(JNIEnv *env);

} // namespace cheri::jvm
