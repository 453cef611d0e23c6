// Native resources that last as long as a Java object.
#pragma once

#include <functional>
#include <memory>

#include "host/java_vm.h"

namespace cheri::jvm {

/// Keeps memory alive by itself. When it is called, it does so for as long as `buffer` lives too.
using Keeper = std::function<void(JNIEnv *env, jobject buffer)>;

/// Holds on to `resource` until `object` is collected.
void keepWhileReachable(JNIEnv *env, jobject object, std::shared_ptr<const void> resource);
[[nodiscard]] Keeper keeperOf(std::shared_ptr<const void> resource);

/// Lets go of the resources whose objects have all been collected.
void releaseUnreachable(JNIEnv *env);
/// How many of the resources are sandboxes' memory, or could be.
[[nodiscard]] size_t keptResourceCount();

} // namespace cheri::jvm
