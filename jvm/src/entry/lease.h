// Keeps a sandbox for the length of one call.
#pragma once

#include <memory>
#include <utility>

#include "delegation/call_stack.h"
#include "entry/scopes.h"

namespace cheri::jvm {

/// Keeps a berth's running sandbox alive for a thread's outermost call, with no lock and no shared
/// count. It names the sandbox in `CallStack::inUse`, a hazard pointer.
class Hazard {
public:
  [[gnu::always_inline]] Hazard(CallStack &stack, Berth *berth) : stack_(stack), berth_(berth) {
    if (berth == nullptr || !stack.isEmpty()) [[unlikely]]
      return;
    Sandbox *ready = berth->ready();
    if (ready == nullptr) [[unlikely]]
      return;
    stack.publish(ready);
    isPublished_ = true;
    // Until the berth is seen to have it still, the sandbox may be gone.
    if (berth->ready() == ready) [[likely]]
      sandbox_ = ready;
  }
  Hazard(const Hazard &) = delete;
  Hazard &operator=(const Hazard &) = delete;
  [[gnu::always_inline]] ~Hazard() { withdraw(); }

  /// Null if it keeps none. The sandbox may be superseded.
  [[nodiscard]] Sandbox *sandbox() const { return sandbox_; }

  /// The sandbox stays published, and the caller must withdraw it.
  void handOver() { isPublished_ = false; }

  [[gnu::always_inline]] void withdraw() noexcept {
    sandbox_ = nullptr;
    if (!std::exchange(isPublished_, false))
      return;
    // Reading it back spares the call a register.
    const Sandbox *kept = stack_.inUse.load(std::memory_order_relaxed);
    stack_.publish(nullptr);
    if (berth_->ready() != kept) [[unlikely]]
      CallStack::freeUnused();
  }

private:
  CallStack &stack_;
  Berth *berth_;
  Sandbox *sandbox_ = nullptr;
  bool isPublished_ = false;
};

/// A lease keeps a sandbox alive, and starts it if need be. A call that is nested in another of the
/// same berth goes to that one's sandbox, where its handles are, even after a restart. Where a
/// hazard will not do, it takes a share.
class Lease {
public:
  /// `berth` is null for a Method sandbox. `owner` is the object of an Object sandbox, or null.
  Lease(CallStack &stack, JNIEnv *env, Scopes &scopes, Berth *berth, jobject owner)
      : stack_(stack), scopes_(scopes), hazard_(stack, berth) {
    if (const Sandbox *kept = hazard_.sandbox(); kept != nullptr && !kept->superseded()) {
      instance_ = &Instance::of(*kept);
    } else {
      hazard_.withdraw();
      instance_ = takeShare(stack, env, scopes, berth, owner);
    }
  }
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease() {
    if (hazard_.sandbox() == nullptr)
      returnShare(stack_, scopes_);
  }

  [[nodiscard]] Instance &instance() const { return *instance_; }

private:
  [[gnu::noinline]] static Instance *takeShare(CallStack &stack, JNIEnv *env, Scopes &scopes,
                                               Berth *berth, jobject owner);
  [[gnu::noinline]] static void returnShare(CallStack &stack, Scopes &scopes);

  CallStack &stack_;
  Scopes &scopes_;
  Hazard hazard_;
  Instance *instance_;
};

} // namespace cheri::jvm
