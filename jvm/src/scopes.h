// Which sandbox a call goes to: the paper's Global, Object and Method scopes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "instance.h"
#include "revoker.h"
#include "thread_state.h"

namespace cheri::jvm {

/// The place of a Global or Object sandbox, which is filled again after each reset. Thread-safe.
class Slot {
public:
  /// The sandbox, started on this thread if there was none. `owner` is null for a Global one.
  std::shared_ptr<Instance> acquire(JNIEnv *env, const std::shared_ptr<Library> &library,
                                    jobject owner);
  /// The started sandbox, which may be retired; or null.
  std::shared_ptr<Instance> peek();
  /// Empties the slot if its sandbox is retired.
  void dropRetired();
  /// Empties the slot, unless its sandbox is still starting.
  std::shared_ptr<Instance> take();

  /// What `peek` would give, with no lock. Publish it as a hazard, then check that it still is.
  [[nodiscard]] Instance *ready() const { return ready_.load(std::memory_order_acquire); }

private:
  void dropRetired(std::unique_lock<std::mutex> &lock);

  std::atomic<Instance *> ready_ = nullptr;
  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<Instance> instance_;
  bool isStarting_ = false;
};

/// All the sandboxes of one library. Thread-safe.
class Scopes {
public:
  explicit Scopes(std::shared_ptr<Library> library) : library_(std::move(library)) {}

  [[nodiscard]] const std::shared_ptr<Library> &library() const { return library_; }
  [[nodiscard]] Slot &global() { return global_; }
  /// The slot lasts for as long as `object` is reachable.
  Slot &slotOf(JNIEnv *env, jobject object);

  /// A Method sandbox, as it was when it had just started.
  std::shared_ptr<Instance> takeFresh(JNIEnv *env);
  /// Resets it for another call if that can be done, and otherwise ends it.
  void recycle(std::shared_ptr<Instance> instance);
  void emptyPool();

  /// Ends the sandboxes whose objects have been collected.
  void reapObjects(JNIEnv *env);
  /// Ends every sandbox, once the loader has been collected.
  void close();

private:
  struct Owned {
    /// Weak. Unlike a `WeakReference`, it is not cleared before the object's finalizer has run.
    Global object;
    Slot slot;
  };
  using Objects = std::unordered_multimap<jint, Owned>;

  void endObjects(const std::function<bool(const Owned &)> &isOver);

  std::shared_ptr<Library> library_;
  Slot global_;
  std::mutex mutex_;
  Objects objects_;
  std::vector<std::shared_ptr<Instance>> pool_;
};

/// Keeps a sandbox of any scope for one call.
class Lease {
public:
  /// `receiver` is the native method's object or class.
  Lease(JNIEnv *env, ThreadState &state, Scopes &scopes, kernel::Scope scope, jobject receiver)
      : state_(state), scopes_(scopes) {
    if (scope != kernel::Scope::Global || !tryHazard())
      acquire(env, scope, receiver);
  }
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease() {
    if (shared_ != nullptr)
      release();
    else
      clearHazard();
  }

  [[nodiscard]] Instance &instance() const { return *instance_; }
  /// Does what the scope needs once the call has left the sandbox, by a return or by a fault.
  void settle(JNIEnv *env, bool faulted) {
    if (faulted || slot_ == nullptr)
      settleSlowly(env, faulted);
    else
      noteActivity(env, *instance_);
  }

private:
  [[gnu::always_inline]] bool tryHazard() {
    if (state_.inUse.load(std::memory_order_relaxed) != nullptr)
      return false;
    instance_ = scopes_.global().ready();
    state_.publish(instance_);
    if (instance_ != nullptr && scopes_.global().ready() == instance_ &&
        !instance_->sandbox.retired())
      return true;
    clearHazard();
    return false;
  }
  [[gnu::always_inline]] void clearHazard() {
    state_.publish(nullptr);
    if (scopes_.global().ready() != instance_)
      ThreadState::freeWhenUnused(nullptr);
  }
  [[gnu::noinline]] void acquire(JNIEnv *env, kernel::Scope scope, jobject receiver);
  [[gnu::noinline]] void settleSlowly(JNIEnv *env, bool faulted);
  [[gnu::noinline]] void release();

  ThreadState &state_;
  Scopes &scopes_;
  Instance *instance_ = nullptr;
  /// Null while the hazard pointer keeps the sandbox.
  std::shared_ptr<Instance> shared_;
  /// Null for a Method sandbox.
  Slot *slot_ = &scopes_.global();
};

} // namespace cheri::jvm
