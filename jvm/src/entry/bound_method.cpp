// One native call. `enter` picks the sandbox, `callIn` visits it, and `cross` passes the arguments
// to C and the result back. `callUsually` is a short cut through the first two. Either way the call
// is left by `runAndLeave`, and a fault by `leaveWithFault`.
#include "entry/bound_method.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "delegation/reference.h"
#include "entry/lease.h"
#include "entry/recovery.h"
#include "host/lax_jvm.h"
#include "sandboxes/revoker_list.h"

namespace cheri::jvm {
namespace {

/// Nearly every method has fewer, counting its `JNIEnv` and receiver.
constexpr size_t kFewArguments = 24;

/// Never destroyed, since threads may be in sandboxes while the process exits.
Berth &emptyBerth = *new Berth;

JNIEnv *envIn(const uint64_t *words) { return reinterpret_cast<JNIEnv *>(words[0]); }
jobject receiverIn(const uint64_t *words) { return reinterpret_cast<jobject>(words[1]); }

/// Lets go of a sandbox that has been superseded, or that was for this call alone.
void leaveForGood(JNIEnv *env, CallStack &stack, Berth *berth, const Instance &instance) {
  exitOrphanedMonitors(env, stack, stack.isInside(instance) ? nullptr : &instance);
  if (berth != nullptr)
    berth->dropSuperseded();
}

/// For a call that has returned, but has left more behind than its result.
[[gnu::noinline]] void leaveWithLooseEnds(Call &call, Berth *berth) {
  JNIEnv *env = call.env();
  Instance &instance = call.instance();
  const bool isKept = instance.scope != policy::Scope::Method;
  call.leave();
  if (!isKept || instance.sandbox.superseded())
    leaveForGood(env, call.stack(), berth, instance);
  if (isKept)
    noteCallEnded(env, instance);
  if (call.pending() != nullptr)
    env->Throw(call.pending());
}

/// It leaves the exception pending.
[[gnu::cold, gnu::noinline]] void leaveWithFault(Call &call, Berth *berth, const Fault &fault) {
  JNIEnv *env = call.env();
  Instance &instance = call.instance();
  const bool isKept = instance.scope != policy::Scope::Method;
  bool restarted = isKept && decideRestart(call, fault);
  call.leave();
  if (isKept)
    restarted |= collectAfterFault(env, instance, fault);
  else
    instance.reusable = false;
  if (!isKept || instance.sandbox.superseded())
    leaveForGood(env, call.stack(), berth, instance);
  instance.loaded->throwFault(env, fault, call.pending(), restarted);
}

/// `run` visits the sandbox, and gives the result.
[[gnu::always_inline]] inline Outcome runAndLeave(Call &call, Berth *berth, const auto &run) {
  uint64_t result = 0;
  try {
    result = run();
  } catch (const Fault &fault) {
    leaveWithFault(call, berth, fault);
    return {.faulted = true};
  }
  if (call.pending() != nullptr || !call.stack().monitors.empty() || needsListing(call.instance()))
      [[unlikely]]
    leaveWithLooseEnds(call, berth);
  return {result};
}

/// For a parameter that is not a reference.
[[gnu::always_inline]] inline Word passValue(const Call &call, const Parameter &parameter,
                                             uint64_t bits) {
  using Passing = Parameter::Passing;
  if (parameter.passing == Passing::Number) [[likely]]
    return integer(parameter.widening(bits));
  if (parameter.passing == Passing::Boolean)
    return integer(normalize(Kind::Boolean, bits));
  const uint64_t number = call.instance().renamedHandles.current(bits);
  return parameter.passing == Passing::Long ? integer(number)
                                            : call.thread().castHandle(number).word();
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         policy::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      global_(scopes.global()),
      // What an object's own sandbox is told concerns no other.
      probesLeft_(scope == policy::Scope::Object ? 0 : kInitialiserProbes),
      usualBerth_(&emptyBerth),
      parameters_(function != nullptr ? matchParameters(method_, *function)
                                      : std::vector<Parameter>()),
      result_(method_.type->kind),
      returnsNumber_(result_ != Kind::Object && result_ != Kind::Long && result_ != Kind::Boolean),
      widenResult_(resultInC(result_, function)), stub_(makeStub()) {}

EntryStub BoundMethod::makeStub() const {
  constexpr std::array kByCount{fromRegisters<1>, fromRegisters<2>, fromRegisters<3>,
                                fromRegisters<4>};
  const bool takesFloats = std::ranges::any_of(method_.parameters, isFloat, &Type::kind);
  if (scope_ != policy::Scope::Global || java.isLax || parameters_.empty() ||
      parameters_.size() >= kFewArguments)
    return {enter, this, takesFloats};
  if (takesFloats || isFloat(result_) || parameters_.size() > kByCount.size())
    return {fromWords, this, takesFloats};
  return {kByCount[parameters_.size() - 1], this};
}

[[gnu::flatten]] uint64_t BoundMethod::fromWords(const void *self, const uint64_t *words) noexcept {
  return static_cast<const BoundMethod *>(self)->callUsually<kAny>(words);
}

template <size_t kCount>
[[gnu::flatten]] uint64_t BoundMethod::fromRegisters(uint64_t env, uint64_t receiver,
                                                     uint64_t first, uint64_t second,
                                                     uint64_t third, const void *self) noexcept {
  const std::array words{env, receiver, first, second, third};
  return static_cast<const BoundMethod *>(self)->callUsually<kCount>(words.data());
}

template <size_t kCount>
inline uint64_t BoundMethod::callUsually(const uint64_t *words) const noexcept {
  const auto giveUp = [&](Hazard *hazard) __attribute__((always_inline)) {
    // With a copy, the words themselves can stay in registers.
    std::array<uint64_t, kCount == kAny ? 0 : kCount + 1> copy;
    std::copy_n(words, copy.size(), copy.begin());
    if (hazard != nullptr)
      hazard->withdraw();
    return enter(this, kCount == kAny ? words : copy.data());
  };
  CallStack *stack = CallStack::findQuickly();
  if (stack == nullptr) [[unlikely]]
    return giveUp(nullptr);
  Berth *berth = usualBerth_.load(std::memory_order_relaxed);
  __builtin_assume(berth != nullptr);
  Hazard hazard(*stack, berth);
  Thread *thread = hazard.sandbox() != nullptr ? UsualVisit::begin(*hazard.sandbox()) : nullptr;
  if (thread == nullptr) [[unlikely]]
    return giveUp(&hazard);
  try {
    Call call(*stack, nullptr, Instance::of(*hazard.sandbox()), envIn(words));
    const auto run = [&]() __attribute__((always_inline)) {
      const UsualVisit visit(*thread);
      std::array<Word, kCount == kAny ? kFewArguments : kCount + 1> arguments;
      return cross<kCount>(call, 0, visit, words, arguments.data());
    };
    return runAndLeave(call, berth, run).result;
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

[[gnu::flatten]] uint64_t BoundMethod::enter(const void *self, const uint64_t *words) noexcept {
  const auto &method = *static_cast<const BoundMethod *>(self);
  JNIEnv *env = envIn(words);
  try {
    CallStack &stack = CallStack::current();
    Berth *berth = method.berthFor(words);
    const bool isOwned = method.scope_ == policy::Scope::Object;
    const Lease lease(stack, env, method.scopes_, berth, isOwned ? receiverIn(words) : nullptr);
    Instance &instance = lease.instance();
    // A class may have been initialised since the object's sandbox started.
    if (Initialisers &initialisers = method.scopes_.initialisers();
        isOwned && initialisers.areAheadOf(instance) && !stack.isInside(instance)) [[unlikely]]
      initialisers.catchUp(env, instance);
    if (method.probesLeft_.load(std::memory_order_relaxed) > 0) [[unlikely]]
      return method.callAndProbe(instance, berth, words);
    return method.callIn(stack, instance, berth, words).result;
  } catch (...) {
    translateException(env);
    return 0;
  }
}

[[gnu::flatten]] Outcome BoundMethod::callIn(CallStack &stack, Instance &instance, Berth *berth,
                                             const uint64_t *words) const {
  std::array<Word, kFewArguments> few;
  std::unique_ptr<Word[]> many;
  if (parameters_.size() >= few.size()) [[unlikely]]
    many = std::make_unique_for_overwrite<Word[]>(parameters_.size() + 1);
  Call call(stack, instance, envIn(words));
  return runAndLeave(call, berth, [&]() __attribute__((always_inline)) {
    const Visit visit(instance.sandbox);
    return cross<kAny>(call, call.depth(), visit, words, many != nullptr ? many.get() : few.data());
  });
}

template <size_t kCount>
inline uint64_t BoundMethod::cross(Call &call, unsigned depth, const auto &visit,
                                   const uint64_t *words, Word *arguments) const {
  Thread &thread = visit.thread();
  call.setThread(thread);
  arguments[0] = call.instance().env;
  const size_t count = kCount == kAny ? parameters_.size() : kCount;
  const Parameter *parameters = parameters_.data();
  const auto seal = [&](uint64_t handle,
                        const Parameter &parameter) __attribute__((always_inline)) {
    const Payload payload{reinterpret_cast<jobject>(handle), parameter.facts.atDepth(depth).bits()};
    return thread.sealPrivate(kReference, payload).word();
  };
  // The receiver comes first.
  if (count != 0)
    arguments[1] = seal(words[1], parameters[0]);
  for (size_t i = 1; i < count; ++i) {
    const Parameter &parameter = parameters[i];
    const uint64_t bits = words[kCount == kAny ? parameter.place : i + 1];
    if (parameter.passing != Parameter::Passing::Reference)
      arguments[i + 1] = passValue(call, parameter, bits);
    else
      arguments[i + 1] = bits != 0 ? seal(bits, parameter) : Word{};
  }
  const Word result = visit.call(*function_, arguments);
  if (!returnsNumber_) [[unlikely]]
    return takeResult(call, result);
  call.finish(nullptr);
  return widenResult_(result.value);
}

uint64_t BoundMethod::takeResult(Call &call, Word result) const {
  // With an exception pending, the JVM ignores the result, and C often leaves it undefined.
  const Kind kind = call.pending() == nullptr ? result_ : Kind::Void;
  if (kind == Kind::Object)
    return reinterpret_cast<uintptr_t>(call.finish(checkResult(call, Pointer(result))));
  if (kind == Kind::Long)
    call.thread().expose(result);
  call.finish(nullptr);
  return kind == Kind::Long ? widenResult_(result.value) : normalize(kind, result.value);
}

jobject BoundMethod::checkResult(Call &call, Pointer result) const {
  try {
    const struct Uses {
      Call &call;
      ~Uses() { endGlobalUses(call); }
    } uses{call};
    Reference reference(call, result);
    reference.require(*method_.type, "it");
    return reference.isTransient() ? call.env()->NewLocalRef(reference.get()) : reference.get();
  } catch (Fault &fault) {
    // The sandboxed code has returned, so the machine has not seen this fault.
    fault.addContext("the result of " + method_.name);
    fault.setFrames({{function_->name, {}, 0}});
    throw;
  }
}

Berth *BoundMethod::berthFor(const uint64_t *words) const {
  if (java.isLax) [[unlikely]]
    requireJavaStack(envIn(words));
  if (function_ == nullptr)
    throw LoadError(method_.name + " was unregistered");
  if (scope_ == policy::Scope::Object)
    return &scopes_.berthOf(envIn(words), receiverIn(words));
  return scope_ == policy::Scope::Global ? &global_ : nullptr;
}

uint64_t BoundMethod::callAndProbe(Instance &instance, Berth *berth, const uint64_t *words) const {
  JNIEnv *env = envIn(words);
  std::optional<RecordedCall> recorded = recordIfInitialising(env, *instance.loaded, *this, words);
  if (!recorded && --probesLeft_ <= 0)
    usualBerth_ = &global_;
  const Outcome outcome = callIn(CallStack::current(), instance, berth, words);
  if (recorded && !outcome.faulted) {
    recorded->result = outcome.result;
    const bool threw = recorded->threw = env->ExceptionCheck() != 0;
    scopes_.initialisers().add(std::move(*recorded), instance);
    // The sandbox's successor may have started without this call.
    if (scope_ == policy::Scope::Global && instance.sandbox.superseded() && !threw)
      if (const auto successor = global_.acquire(env, scopes_, nullptr);
          !CallStack::current().isInside(*successor))
        scopes_.initialisers().catchUp(env, *successor);
  }
  return outcome.result;
}

} // namespace cheri::jvm
