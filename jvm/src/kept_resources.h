// Native resources that last as long as a Java object.
#pragma once

#include <memory>

#include "lendable.h"

namespace cheri::jvm {

/// Holds on to `resource` until `object` is collected.
void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource);
[[nodiscard]] Keeper keeperOf(std::shared_ptr<const void> resource);

/// Lets go of the resources whose objects have all been collected.
void releaseUnreachable(JNIEnv *env);
/// How many of the resources are sandboxes' memory, or could be.
[[nodiscard]] size_t keptResourceCount();

} // namespace cheri::jvm
