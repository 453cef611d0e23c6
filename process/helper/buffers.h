// Direct buffers, in both directions.
//
// The helper cannot map the JVM's memory, so the library gets a window on a buffer of Java's. Its
// stores reach Java, and Java's reach it, whenever its thread crosses between the two.
#pragma once

#include <memory>

#include "lane.h"

namespace cheri::helper {

void *getDirectBufferAddress(JNIEnv *env, jobject buffer);
jobject newDirectByteBuffer(JNIEnv *env, void *address, jlong capacity);

/// Says that the calling thread has fetched pages of a buffer through its address.
void noteBufferTouched(const std::shared_ptr<Window> &window);

// These return false after a fault.

/// Settles the buffers that the lane's calls have used, and the stray ones. With `isLeaving`, they
/// are then no longer the lane's.
[[nodiscard]] bool publishBuffers(Lane &lane, bool isLeaving);
/// Settles those that the thread may have used through a kept address. See unsettled.h.
[[nodiscard]] bool publishStrayBuffers();

} // namespace cheri::helper
