// Frees what belongs to Java objects that have been collected.
#pragma once

#include <memory>

#include "host/java_vm.h"

namespace cheri::jvm {

/// What has native resources to free when Java objects go.
class Reapable {
public:
  Reapable() = default;
  Reapable(const Reapable &) = delete;
  Reapable &operator=(const Reapable &) = delete;
  virtual ~Reapable() = default;

  /// A weak reference to the object with which all of it goes.
  [[nodiscard]] virtual jobject lifeline() const = 0;
  /// Frees what belonged to collected objects.
  virtual void reap(JNIEnv *env) = 0;
  /// Called once, when the lifeline has been collected.
  virtual void close() = 0;
};

/// Owns `reapable` until its lifeline is collected.
void adopt(JNIEnv *env, std::shared_ptr<Reapable> reapable);

/// Has `reap` run soon after `object` is collected.
void watch(JNIEnv *env, jobject object);
void reap(JNIEnv *env);
/// Waits a little for the threads that are freeing what they found before this one looked.
void awaitOtherReaps();

} // namespace cheri::jvm
