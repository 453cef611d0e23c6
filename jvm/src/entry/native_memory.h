// The native methods of cherijni.NativeMemory, which documents them.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

void initializeNativeMemory(JNIEnv *env);

} // namespace cheri::jvm
