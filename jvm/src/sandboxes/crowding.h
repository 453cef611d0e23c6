// Asks for a collection when sandboxes pile up. They do not fill the Java heap, so the JVM would
// see no reason for one.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

void countSandbox(int change, bool hasHelper);
/// Call this before making a sandbox. `isOwned` says that only a collection will end it.
void collectIfCrowded(JNIEnv *env, bool isOwned);

} // namespace cheri::jvm
