// Keeps a sandbox for the length of one call.
#pragma once

#include <memory>

#include "delegation/call_stack.h"
#include "entry/scopes.h"

namespace cheri::jvm {

/// A lease keeps a sandbox alive, and starts it if need be. A call that is nested in another of the
/// same berth goes to that one's sandbox, where its handles are, even after a restart.
///
/// The usual call, a thread's outermost to a running sandbox, takes no lock and touches no shared
/// count: it names the sandbox in `CallStack::inUse`, a hazard pointer. Any other call takes a
/// share.
class Lease {
public:
  /// `berth` is null for a Method sandbox. `owner` is the object of an Object sandbox, or null.
  [[gnu::always_inline]] Lease(CallStack &stack, JNIEnv *env, Scopes &scopes, Berth *berth,
                               jobject owner)
      : stack_(stack), scopes_(scopes), berth_(berth), published_(publish(stack, berth)) {
    if (published_ != nullptr) [[likely]]
      instance_ = &Instance::of(*published_);
    else
      instance_ = takeShare(stack, env, scopes, berth, owner);
  }
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  [[gnu::always_inline]] ~Lease() {
    if (published_ != nullptr) [[likely]]
      withdraw(stack_, *berth_, published_);
    else
      returnShare(stack_, scopes_);
  }

  [[nodiscard]] Instance &instance() const { return *instance_; }
  [[nodiscard]] bool isUsual() const { return published_ != nullptr; }

private:
  /// The berth's sandbox, which the hazard pointer now keeps; or null.
  [[gnu::always_inline]] static Sandbox *publish(CallStack &stack, Berth *berth) {
    if (berth == nullptr || stack.innermost != nullptr) [[unlikely]]
      return nullptr;
    Sandbox *sandbox = berth->ready();
    if (sandbox == nullptr || stack.inUse.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
      return nullptr;
    stack.publish(sandbox);
    // Until the berth is seen to have it still, the sandbox may be gone.
    if (berth->ready() == sandbox && !sandbox->superseded()) [[likely]]
      return sandbox;
    withdraw(stack, *berth, sandbox);
    return nullptr;
  }

  [[gnu::always_inline]] static void withdraw(CallStack &stack, Berth &berth, Sandbox *sandbox) {
    stack.publish(nullptr);
    if (berth.ready() != sandbox) [[unlikely]]
      CallStack::freeWhenUnused(nullptr);
  }

  [[gnu::noinline]] static Instance *takeShare(CallStack &stack, JNIEnv *env, Scopes &scopes,
                                               Berth *berth, jobject owner);
  [[gnu::noinline]] static void returnShare(CallStack &stack, Scopes &scopes);

  CallStack &stack_;
  Scopes &scopes_;
  Berth *berth_;
  Sandbox *published_;
  Instance *instance_;
};

} // namespace cheri::jvm
