// One call into a sandbox, as the JVM sees it: all that it must give back when it ends.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "delegation/call_stack.h"
#include "delegation/pins.h"
#include "sandboxes/instance.h"
#include "types/facts.h"

namespace cheri::jvm {

template <typename... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void misuse(std::string_view text,
                                                   const Arguments &...arguments) {
  throw Fault(FaultKind::JniMisuse, cheri::format(text, arguments...));
}

/// A native method in progress, a sandbox starting, or the whole life of a sandbox's own thread.
/// Only its thread uses it.
///
/// An exception that is pending for the sandbox is kept here and not in the JVM, so no order of JNI
/// calls can reach the JVM in a state that it does not expect.
class Call : Pins {
public:
  /// It comes before its visit, and outlasts it. `env` is null for a sandbox's own thread, which
  /// has none yet.
  Call(CallStack &stack, Instance &instance, JNIEnv *env)
      : Call(stack, stack.innermost, instance, env) {}
  /// For a caller that knows the innermost call already.
  Call(CallStack &stack, Call *outer, Instance &instance, JNIEnv *env)
      : depth_(outer == nullptr ? 0 : std::min<unsigned>(outer->depth_ + 1, Facts::kDeepest)),
        outer_(outer), instance_(instance), env_(env), stack_(stack) {
    stack.innermost = this;
  }
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  [[gnu::always_inline]] ~Call() {
    if (holdsAnything()) [[unlikely]]
      abandon();
    stack_.innermost = outer_;
  }

  [[nodiscard]] bool holdsAnything() const {
    return (smallCopies | static_cast<uint32_t>(needsCleanUp_) << 8 | count()) != 0;
  }
  /// Ends a call that did not fault. Returns `result`, a local handle or null, made to outlive any
  /// local frames that are still open.
  jobject finish(jobject result) {
    if (holdsAnything()) [[unlikely]]
      return finishSlowly(result);
    return result;
  }
  /// Releases all that the call holds without using its `Thread`, whose capabilities must be over.
  [[gnu::noinline]] void abandon();
  /// As the destructor, but it keeps the pending exception. Java that runs afterwards is not inside
  /// this call.
  void leave() {
    abandon();
    env_ = nullptr;
    stack_.innermost = outer_;
  }
  [[nodiscard]] bool hasLeft() const { return env_ == nullptr; }
  /// Drops what `finish` and `leave` keep. After `finish`, it can then serve another native method.
  void forget() {
    if (pending_) [[unlikely]]
      pending_ = {};
    localReferences = 0;
    acceptedMethod_ = nullptr;
  }

  [[nodiscard]] JNIEnv *env() const { return env_; }
  [[nodiscard]] Thread &thread() const { return *thread_; }
  [[nodiscard]] Instance &instance() const { return instance_; }
  [[nodiscard]] LoadedClass &loaded() const { return *instance_.loaded; }
  [[nodiscard]] CallStack &stack() const { return stack_; }
  [[nodiscard]] const Call *outer() const { return outer_; }
  /// How many calls are further out, up to `Facts::kDeepest`.
  [[nodiscard]] unsigned depth() const { return depth_; }
  [[nodiscard]] Pins &pins() { return *this; }

  void setEnv(JNIEnv *env) { env_ = env; }
  /// Comes before any use of `thread`.
  void setThread(Thread &thread) { thread_ = &thread; }

  /// Whether the sandbox may use the JNI on this thread.
  [[nodiscard]] bool isAttached() const { return (flags_ & kDetached) == 0; }
  void setAttached(bool attached) { flags_ = attached ? flags_ & ~kDetached : flags_ | kDetached; }

  /// Whether the runtime made the call to close something, so that no Java caller answers for it.
  [[nodiscard]] bool isClosing() const { return (flags_ & kClosing) != 0; }
  void setClosing() { flags_ |= kClosing; }

  /// Whether it repeats a class initialiser's call, or was set off by one that does.
  [[nodiscard]] bool isReplaying() const { return instance_.isReplayingOn(&stack_); }

  /// Call this for each integer that Java is told, in case it is a file descriptor that the call
  /// opened.
  void tell(uint64_t number) const {
    if (thread_->hasCallNumber() && number <= INT32_MAX) [[unlikely]]
      instance_.process().keepFileDescriptor(static_cast<int>(number));
  }

  /// Faults once the library's classes are gone, as they are in `JNI_OnUnload`.
  [[gnu::always_inline]] void requireClasses() const {
    if (instance_.isUnloading)
      misuse("the class loader has been collected, so classes and IDs can no longer be used");
  }
  [[nodiscard]] jobject javaHalf() const {
    requireClasses();
    return loaded().javaHalf();
  }

  /// Runs host code that may allocate in the Java heap, wait, or run Java, which may re-enter the
  /// sandbox. No span of guest memory survives it.
  template <typename Work> [[gnu::always_inline]] decltype(auto) inJava(const Work &work) {
    struct Suspension {
      Pins &pins;
      ~Suspension() { pins.resume(); }
    };
    pins().suspend();
    const Suspension suspension{pins()};
    return thread_->outside(work);
  }

  /// Throws a new exception in the sandbox, by way of `Thrown`.
  [[noreturn, gnu::cold]] void raise(const char *type, std::string_view message);
  [[nodiscard]] jthrowable pending() const { return static_cast<jthrowable>(pending_.get()); }
  void setPending(jobject throwable) { pending_ = Global::strong(env_, throwable); }
  /// Takes the JVM's pending exception for the sandbox. A refusal by Java's half becomes a fault.
  [[gnu::noinline]] void takeException();

  /// Comes before the call takes something that its end must see to.
  void expectCleanUp() { needsCleanUp_ = true; }
  void hold(std::unique_ptr<CallResource> resource);
  [[nodiscard]] std::span<const std::unique_ptr<CallResource>> resources() const {
    return std::span(stack_.resources).last(resources_);
  }

  /// Spares a loop of virtual calls on one local reference all but the first check of its class.
  [[nodiscard]] bool hasAccepted(const Member &method, Pointer receiver) const {
    return acceptedMethod_ == &method && acceptedReceiver_ == receiver.address();
  }
  void noteAccepted(const Member &method, Pointer receiver) {
    acceptedMethod_ = &method;
    acceptedReceiver_ = receiver.address();
  }

  // What starts as zero comes first, so that few stores clear it.

  /// Of the stack's local references, frames and uses of global references, how many are this
  /// call's. handles.h keeps them.
  uint32_t localReferences = 0;
  uint32_t localFrames = 0;
  uint16_t globalUses = 0;
  /// Likewise, which of its small copies.
  SmallCopies::Places smallCopies = 0;

private:
  [[gnu::noinline]] jobject finishSlowly(jobject result);
  /// Other threads must be done with the memory before it is let go.
  void revokeDelegations();
  void releaseResources();

  bool needsCleanUp_ = false;
  uint16_t resources_ = 0;
  uint16_t depth_;
  enum : uint8_t { kDetached = 1, kClosing = 2 };
  uint32_t flags_ = 0;
  const Member *acceptedMethod_ = nullptr;
  Call *outer_;
  Global pending_;

  uint64_t acceptedReceiver_;
  Instance &instance_;
  JNIEnv *env_;
  CallStack &stack_;
  Thread *thread_;

  friend Pins;
};

} // namespace cheri::jvm
