// Which sandbox a call goes to: the paper's Global, Object and Method scopes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "initialisers.h"
#include "instance.h"
#include "object_map.h"
#include "thread_state.h"

namespace cheri::jvm {

class Scopes;

/// The place of a Global or Object sandbox, which is filled again after each restart. It hands out
/// what `Instance::create` gave it, so a superseded sandbox ends when its last call has left.
/// Thread-safe.
class Slot {
public:
  /// The sandbox, started on this thread if there was none. `owner` is null for a Global one.
  std::shared_ptr<Instance> acquire(JNIEnv *env, Scopes &scopes, jobject owner);
  /// The started sandbox, which may be superseded; or null.
  std::shared_ptr<Instance> peek();
  /// Empties the slot if its sandbox is superseded.
  void dropSuperseded();
  /// The first half of that, for a caller that holds a lock. Null if it is not.
  std::shared_ptr<Instance> takeIfSuperseded();
  /// Empties the slot, unless its sandbox is still starting.
  std::shared_ptr<Instance> take();
  /// Ends the sandbox, and the earlier ones in which calls are still running.
  void endAll(std::string_view reason);

  /// The sandbox that `peek` would give, with no lock. Publish it as a hazard, then check that it
  /// still is.
  [[nodiscard]] Sandbox *ready() const { return ready_.load(std::memory_order_acquire); }

private:
  void dropSuperseded(std::unique_lock<std::mutex> &lock);
  std::shared_ptr<Instance> takeIfSuperseded(const std::unique_lock<std::mutex> &held);

  std::atomic<Sandbox *> ready_ = nullptr;
  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<Instance> instance_;
  std::vector<std::weak_ptr<Instance>> superseded_;
  bool isStarting_ = false;
  bool hasStarted_ = false;
};

/// All the sandboxes of one library. Thread-safe.
class Scopes {
public:
  explicit Scopes(std::shared_ptr<Library> library) : library_(std::move(library)) {}

  [[nodiscard]] const std::shared_ptr<Library> &library() const { return library_; }
  [[nodiscard]] Slot &global() { return global_; }
  [[nodiscard]] Initialisers &initialisers() { return initialisers_; }
  /// The slot lasts for as long as `object` is reachable.
  Slot &slotOf(JNIEnv *env, jobject object);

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
  void endObjects(const std::function<bool(const Global &)> &isOver);

  std::shared_ptr<Library> library_;
  Initialisers initialisers_;
  Slot global_;
  std::mutex mutex_;
  ObjectMap<Slot> objects_;
  std::vector<std::shared_ptr<Instance>> pool_;
};

/// Keeps the sandbox of a slot for one call, with no lock and no shared count. A thread has one at
/// most, and only if `ThreadState::canPublish`.
class Hazard {
public:
  /// `sandbox` is what the slot had ready a moment ago.
  Hazard(ThreadState &state, Slot &slot, Sandbox &sandbox)
      : state_(state), slot_(slot), sandbox_(sandbox) {
    state.publish(&sandbox);
  }
  Hazard(const Hazard &) = delete;
  Hazard &operator=(const Hazard &) = delete;
  [[gnu::always_inline]] ~Hazard() {
    state_.publish(nullptr);
    if (!isCurrent()) [[unlikely]]
      ThreadState::freeWhenUnused(nullptr);
  }

  /// Unless this is true once, the sandbox may be gone. If it is, it may still be superseded.
  [[nodiscard]] bool isCurrent() const { return slot_.ready() == &sandbox_; }
  [[nodiscard]] Instance &instance() const { return Instance::of(sandbox_); }

private:
  ThreadState &state_;
  Slot &slot_;
  Sandbox &sandbox_;
};

/// Keeps a sandbox of any scope for one call, and starts it if need be. A call that is nested in
/// another of the same slot goes to that one's sandbox, where its handles are, even after a
/// restart.
class Lease {
public:
  /// `slot` is null for a Method sandbox. `owner` is the object of an Object sandbox, or null.
  Lease(JNIEnv *env, Scopes &scopes, Slot *slot, jobject owner);
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease();

  [[nodiscard]] Instance &instance() const { return *instance_; }

private:
  Scopes &scopes_;
  /// Null for a Method sandbox.
  Slot *slot_;
  Instance *instance_;
  /// Null if a call further out on this thread keeps the sandbox.
  std::shared_ptr<Instance> share_;
};

} // namespace cheri::jvm
