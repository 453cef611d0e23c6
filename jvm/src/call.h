// The JVM's side of one record of the trusted stack: all that a call must give back when it ends.
#pragma once

#include <algorithm>
#include <memory>

#include "facts.h"
#include "instance.h"
#include "pins.h"
#include "thread_state.h"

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
class Call : private Pins {
public:
  /// It comes before its visit, and outlasts it. `env` is null for a sandbox's own thread, which
  /// has none yet. `pending` outlives the call, and is left with its exception.
  Call(ThreadState &state, Instance &instance, JNIEnv *env, Global &pending)
      : instance_(instance), env_(env), pending_(pending),
        outer_(std::exchange(state.innermost, this)), state_(state) {
    if (outer_ != nullptr) [[unlikely]]
      depth_ = std::min<unsigned>(outer_->depth_ + 1, Facts::kDeepest);
  }
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  [[gnu::always_inline]] ~Call() {
    if (holdsAnything() || !state_.monitors.empty()) [[unlikely]]
      abandon();
    state_.innermost = outer_;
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
  /// As the destructor, for a call that has faulted: Java that runs afterwards is not inside it.
  void leave() {
    abandon();
    env_ = nullptr;
    state_.innermost = outer_;
  }

  [[nodiscard]] JNIEnv *env() const { return env_; }
  [[nodiscard]] Thread &thread() const { return *thread_; }
  [[nodiscard]] Instance &instance() const { return instance_; }
  [[nodiscard]] Library &library() const { return *instance_.library; }
  [[nodiscard]] const Call *outer() const { return outer_; }
  [[nodiscard]] unsigned depth() const { return depth_; }
  [[nodiscard]] Pins &pins() { return *this; }
  void setEnv(JNIEnv *env) { env_ = env; }
  /// Comes before any use of `thread`.
  void setThread(Thread &thread) { thread_ = &thread; }
  /// Call this for each integer that Java is told, in case it is a descriptor that the call opened.
  void tell(uint64_t number) const {
    if (thread_->hasCallNumber() && number <= INT32_MAX) [[unlikely]]
      instance_.process().keepDescriptor(static_cast<int>(number));
  }
  /// Faults once the library's classes are gone, as they are in `JNI_OnUnload`.
  [[gnu::always_inline]] void requireClasses() const {
    if (instance_.isUnloading)
      misuse("the class loader has been collected, so classes and IDs can no longer be used");
  }
  [[nodiscard]] jobject host() const {
    requireClasses();
    return library().host();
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
  /// Takes the JVM's pending exception for the sandbox. A host's refusal becomes a fault.
  [[gnu::noinline]] void takeException();

  /// Takes over a new local handle, or null.
  Pointer newLocal(jobject handle, Facts facts = {});
  template <typename T> Pointer newLocal(Local<T> handle, Facts facts = {}) {
    return newLocal(handle.release(), facts);
  }
  void deleteLocal(Pointer reference, jobject handle, Facts facts);
  /// Throws `Exhausted` unless `count` more local references are within the quota.
  void requireRoom(uint64_t count) const;
  void pushFrame();
  /// `result` is a handle or null. Returns a new local one for it.
  jobject popFrame(jobject result);

  /// A handle for the object of a global reference, which is good until `endGlobalUses`. Unless
  /// the target `isKept`, it is null once the object has been collected.
  jobject useGlobal(const std::shared_ptr<GlobalTarget> &target, bool isKept);
  [[nodiscard]] GlobalTarget &targetOf(jobject used) const;
  /// Each JNI function ends with this.
  void endGlobalUses() {
    if (globalUses_ != 0) [[unlikely]]
      releaseGlobalUses();
  }

  /// Comes before the call takes something that its end must see to.
  void expectCleanUp() { needsCleanUp_ = true; }

  void hold(std::unique_ptr<CallResource> resource);
  [[nodiscard]] std::span<const std::unique_ptr<CallResource>> resources() const {
    return std::span(state_.resources).last(resources_);
  }

  /// Whether the sandbox may use the JNI on this thread.
  [[nodiscard]] bool isAttached() const { return !isDetached_; }
  void setAttached(bool attached) { isDetached_ = !attached; }

  /// Spares a loop of virtual calls on one local reference all but the first check of its class.
  [[nodiscard]] bool hasAccepted(const Member &method, Pointer receiver) const {
    return acceptedMethod_ == &method && acceptedReceiver_ == receiver.address();
  }
  void noteAccepted(const Member &method, Pointer receiver) {
    acceptedMethod_ = &method;
    acceptedReceiver_ = receiver.address();
  }

private:
  friend class Pins;

  [[nodiscard]] bool holdsAnything() const {
    return (static_cast<uint32_t>(needsCleanUp_) | Pins::count()) != 0;
  }
  Pointer seal(jobject handle, Facts facts) {
    return thread_->sealPrivate(SealType::Reference, {handle, facts.atDepth(depth_).bits()});
  }
  [[gnu::noinline]] jobject finishSlowly(jobject result);
  [[gnu::cold, gnu::noinline]] void releaseGlobalUses();
  /// Other threads must be done with the memory before it is let go.
  void revokeDelegations();
  void releaseResources();
  jobject popHostFrames(jobject result);

  // What starts as zero comes first, so that two stores clear it.
  const Member *acceptedMethod_ = nullptr;
  uint32_t references_ = 0;
  uint32_t frames_ = 0;
  uint16_t resources_ = 0;
  uint16_t globalUses_ = 0;
  uint16_t depth_ = 0;
  bool needsCleanUp_ = false;
  bool isDetached_ = false;
  uint64_t acceptedReceiver_;
  Instance &instance_;
  JNIEnv *env_;
  Global &pending_;
  Call *outer_;
  ThreadState &state_;
  Thread *thread_;
};

} // namespace cheri::jvm
