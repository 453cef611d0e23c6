// The `JNIEnv` and the `JavaVM` that the library sees. They only pack requests for the checked JNI,
// which trusts none of this.
#pragma once

#include "lane.h"

namespace cheri::helper {

void buildJniTables();
/// Each thread has its own, as in HotSpot.
JNIEnv *jniEnv();
JavaVM *javaVm();

// The functions that need more than forwarding.

void addArrayFunctions(JNINativeInterface_ &table);
void addRegionFunctions(JNINativeInterface_ &table);
void addStringFunctions(JNINativeInterface_ &table);

// What they share.

/// For a function that stores a region of `size` bytes at `into`.
void requestInto(Lane &lane, Operation operation, uint64_t object, jsize start, jsize length,
                 void *into, size_t size);
void throwOutOfMemory();

} // namespace cheri::helper
