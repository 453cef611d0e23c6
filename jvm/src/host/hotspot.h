// Quicker ways that only HotSpot offers. Each is tested at start-up, and has a way through the JNI
// beside it, which is the one that a lax JVM takes.
#pragma once

#include "host/java_vm.h"

namespace cheri::jvm {

/// Filled in once by `initializeHotSpot`, and constant afterwards.
struct HotSpot {
  /// The function behind `System.identityHashCode`, or null.
  jint (*identityHash)(JNIEnv *, jobject);
  /// A `GetIntField` that needs no transition into the JVM, or null. Given `arrayLength`, it reads
  /// the length from an array's header.
  jint (*getIntField)(JNIEnv *, jobject, jfieldID);
  jfieldID arrayLength;
};

extern HotSpot hotSpot;

/// Comes after `initializeLaxJvm`.
void initializeHotSpot(JNIEnv *env);

} // namespace cheri::jvm
