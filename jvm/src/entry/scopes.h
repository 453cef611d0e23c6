// Which sandbox a call goes to: the paper's Global, Object and Method scopes.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "entry/berth.h"
#include "entry/initialisers.h"
#include "host/object_map.h"
#include "sandboxes/instance.h"

namespace cheri::jvm {

/// All the sandboxes of one loaded class. Thread-safe.
class Scopes {
public:
  explicit Scopes(std::shared_ptr<LoadedClass> loaded) : loaded_(std::move(loaded)) {}

  [[nodiscard]] const std::shared_ptr<LoadedClass> &loaded() const { return loaded_; }
  [[nodiscard]] Berth &global() { return global_; }
  [[nodiscard]] Initialisers &initialisers() { return initialisers_; }
  /// Collects garbage if that is what it takes. The arguments are as for `Instance`.
  std::shared_ptr<Instance> createInstance(JNIEnv *env, const Berth *berth, jobject owner);

  /// The berth lasts for as long as `object` is reachable.
  Berth &berthOf(JNIEnv *env, jobject object);

  /// A Method sandbox, as it was when it had just started.
  std::shared_ptr<Instance> takeFresh(JNIEnv *env);
  /// Resets it for another call if that can be done, and otherwise ends it.
  void recycle(std::shared_ptr<Instance> instance);
  void emptyPool();

  /// Ends the sandboxes whose objects have been collected, and lets go of superseded ones.
  void reapObjects(JNIEnv *env);
  /// Ends every sandbox, once the loader has been collected.
  void close();

private:
  [[gnu::noinline]] Berth &findOrAddBerth(JNIEnv *env, jobject object);
  void endObjects(const std::function<bool(const Global &)> &isOver);

  std::shared_ptr<LoadedClass> loaded_;
  Initialisers initialisers_;
  Berth global_;
  std::mutex mutex_;
  ObjectMap<Berth> objects_;
  std::vector<std::shared_ptr<Instance>> pool_;
};

} // namespace cheri::jvm
