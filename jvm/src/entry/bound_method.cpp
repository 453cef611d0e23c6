// One native call. `enter` picks the sandbox, `callIn` visits it, `pass` gives C the arguments, and
// `takeResult` gives Java the result. The call is left by `runAndLeave`, and a fault by
// `leaveWithFault`. `callStanding` replaces the first two for a thread that keeps coming back.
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

/// For a parameter that is a boolean or a long.
[[gnu::always_inline]] inline Word passValue(const Call &call, const Parameter &parameter,
                                             uint64_t bits) {
  using Passing = Parameter::Passing;
  if (parameter.passing == Passing::Boolean)
    return integer(normalize(Kind::Boolean, bits));
  const uint64_t number = call.instance().renamedHandles.current(bits);
  return parameter.passing == Passing::Long ? integer(number)
                                            : call.thread().castHandle(number).word();
}

/// `run` has the standing call's visit to itself, and gives the result.
[[gnu::always_inline]] inline uint64_t runAndEnd(StandingCall standing, const auto &run) noexcept {
  JNIEnv *env = standing.call().env();
  const auto runInVisit = [&]() __attribute__((always_inline)) {
    const struct Stay {
      StandingCall standing;
      ~Stay() { standing.endVisit(); }
    } stay{standing};
    return run();
  };
  uint64_t result = 0;
  try {
    result = runAndLeave(standing.call(), &standing.berth(), runInVisit).result;
  } catch (...) {
    standing.call().leave();
    translateException(env);
  }
  return standing.end(result);
}

/// In a catch block, for a standing call whose arguments could not be passed.
[[gnu::cold, gnu::noinline]] uint64_t refuseArguments(StandingCall standing) noexcept {
  return runAndEnd(standing, []() -> uint64_t { throw; });
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         policy::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      global_(scopes.global()),
      // What an object's own sandbox is told concerns no other.
      probesLeft_(scope == policy::Scope::Object ? 0 : kInitialiserProbes),
      parameters_(function != nullptr ? matchParameters(method_, *function)
                                      : std::vector<Parameter>()),
      result_(method_.type->kind),
      returnsAsItIs_(result_ == Kind::Void || result_ == Kind::Int || isFloat(result_)),
      widenResult_(resultInC(result_, function)), stub_(makeStub()) {}

EntryStub BoundMethod::makeStub() const {
  const bool takesFloats = std::ranges::any_of(method_.parameters, isFloat, &Type::kind);
  const auto references = std::ranges::count(parameters_, Kind::Object, &Parameter::kind);
  if (scope_ == policy::Scope::Method || java.isLax || parameters_.empty() ||
      parameters_.size() >= kFewArguments || references > StandingVisit::kMostSeals)
    return {enter, this, takesFloats};
  return scope_ == policy::Scope::Global ? makeStandingStub<policy::Scope::Global>(takesFloats)
                                         : makeStandingStub<policy::Scope::Object>(takesFloats);
}

// The standing call.

template <policy::Scope kScope> EntryStub BoundMethod::makeStandingStub(bool takesFloats) const {
  constexpr std::array kByCount{fromRegisters<kScope, 1>, fromRegisters<kScope, 2>,
                                fromRegisters<kScope, 3>, fromRegisters<kScope, 4>};
  if (takesFloats || isFloat(result_) || parameters_.size() > kByCount.size())
    return {fromWords<kScope>, this, takesFloats};
  return {kByCount[parameters_.size() - 1], this};
}

template <policy::Scope kScope>
[[gnu::flatten]] uint64_t BoundMethod::fromWords(const void *self, const uint64_t *words) noexcept {
  return static_cast<const BoundMethod *>(self)->resumeStanding<kScope, kAny>(words);
}

template <policy::Scope kScope, size_t kCount>
[[gnu::flatten]] uint64_t BoundMethod::fromRegisters(uint64_t env, uint64_t receiver,
                                                     uint64_t first, uint64_t second,
                                                     uint64_t third, const void *self) noexcept {
  const std::array words{env, receiver, first, second, third};
  return static_cast<const BoundMethod *>(self)->resumeStanding<kScope, kCount>(words.data());
}

template <policy::Scope kScope, size_t kCount>
inline uint64_t BoundMethod::resumeStanding(const uint64_t *words) const noexcept {
  constexpr bool kIsOwned = kScope == policy::Scope::Object;
  Berth *owned = nullptr;
  try {
    if (kIsOwned)
      owned = &scopes_.berthOf(envIn(words), receiverIn(words));
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
  const Ticket ticket = kIsOwned ? owned->ticket() : ticket_.load(std::memory_order_relaxed);
  // A class may have been initialised since an object's sandbox started.
  const size_t callsToReplay = kIsOwned ? scopes_.initialisers().count() : 0;
  if (StandingCall standing; standing.find(ticket) && standing.callsReplayed() >= callsToReplay &&
                             standing.resume(ticket, envIn(words))) [[likely]]
    return callStanding<kCount>(standing, words);
  // With a copy, the words themselves can stay in registers.
  std::array<uint64_t, kCount == kAny ? 0 : kCount + 1> copy;
  std::copy_n(words, copy.size(), copy.begin());
  return beginStanding(kIsOwned ? *owned : global_, callsToReplay,
                       kCount == kAny ? words : copy.data());
}

[[gnu::flatten]] uint64_t BoundMethod::beginStanding(Berth &berth, size_t callsToReplay,
                                                     const uint64_t *words) const noexcept {
  if (StandingCall standing; probesLeft_.load(std::memory_order_relaxed) <= 0 &&
                             standing.begin(berth, callsToReplay, envIn(words)))
    return callStanding<kAny>(standing, words);
  return enterBerth(&berth, words);
}

template <size_t kCount>
inline uint64_t BoundMethod::callStanding(StandingCall standing,
                                          const uint64_t *words) const noexcept {
  std::array<Word, kCount == kAny ? kFewArguments : kCount + 1> arguments;
  uint32_t seals = 0;
  const auto seal = [&](Payload payload) __attribute__((always_inline)) {
    return standing.visit().seal(seals++, kReference, payload);
  };
  try {
    pass<kCount>(standing.call(), 0, seal, words, arguments.data());
  } catch (...) {
    return refuseArguments(standing);
  }
  const Word result = standing.visit().call(*function_, arguments.data());
  if (!standing.wasUneventful()) [[unlikely]]
    return conclude(standing, result);
  if (returnsAsItIs_) [[likely]]
    return standing.rest(result.value);
  if (result_ == Kind::Object || (result_ == Kind::Long && Thread::mayBeHandle(result.value)))
    return conclude(standing, result);
  return standing.rest(widen(result.value));
}

[[gnu::flatten]] uint64_t BoundMethod::conclude(StandingCall standing, Word result) const noexcept {
  return runAndEnd(standing, [&]() __attribute__((always_inline)) {
    return takeResult(standing.call(), standing.visit().settle(result));
  });
}

// Any call.

uint64_t BoundMethod::enter(const void *self, const uint64_t *words) noexcept {
  const auto &method = *static_cast<const BoundMethod *>(self);
  try {
    return method.enterBerth(method.berthFor(words), words);
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

[[gnu::flatten]] uint64_t BoundMethod::enterBerth(Berth *berth,
                                                  const uint64_t *words) const noexcept {
  JNIEnv *env = envIn(words);
  try {
    CallStack &stack = CallStack::current();
    const bool isOwned = scope_ == policy::Scope::Object;
    const Lease lease(stack, env, scopes_, berth, isOwned ? receiverIn(words) : nullptr);
    Instance &instance = lease.instance();
    // A class may have been initialised since the object's sandbox started.
    if (Initialisers &initialisers = scopes_.initialisers();
        isOwned && initialisers.areAheadOf(instance) && !stack.isInside(instance)) [[unlikely]]
      initialisers.catchUp(env, instance);
    if (probesLeft_.load(std::memory_order_relaxed) > 0) [[unlikely]]
      return callAndProbe(instance, berth, words);
    return callIn(stack, instance, berth, words).result;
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
  Word *arguments = many != nullptr ? many.get() : few.data();
  Call call(stack, instance, envIn(words));
  return runAndLeave(call, berth, [&]() __attribute__((always_inline)) {
    const Visit visit(instance.sandbox);
    call.setThread(visit.thread());
    const auto seal = [&](Payload payload) __attribute__((always_inline)) {
      return visit.thread().sealPrivate(kReference, payload);
    };
    pass<kAny>(call, call.depth(), seal, words, arguments);
    return takeResult(call, visit.call(*function_, arguments, &call));
  });
}

template <size_t kCount>
inline void BoundMethod::pass(const Call &call, unsigned depth, const auto &seal,
                              const uint64_t *words, Word *arguments) const {
  arguments[0] = call.instance().env;
  const size_t count = kCount == kAny ? parameters_.size() : kCount;
  const Parameter *parameters = parameters_.data();
  const auto passReference = [&](uint64_t handle,
                                 const Parameter &parameter) __attribute__((always_inline)) {
    return seal({reinterpret_cast<jobject>(handle), parameter.facts.atDepth(depth).bits()}).word();
  };
  // The receiver comes first.
  if (count != 0)
    arguments[1] = passReference(words[1], parameters[0]);
  for (size_t i = 1; i < count; ++i) {
    const Parameter &parameter = parameters[i];
    const uint64_t bits = words[kCount == kAny ? parameter.place : i + 1];
    if (parameter.passing == Parameter::Passing::Number)
      arguments[i + 1] = integer(parameter.widening(bits));
    else if (parameter.passing != Parameter::Passing::Reference)
      arguments[i + 1] = passValue(call, parameter, bits);
    else
      arguments[i + 1] = bits != 0 ? passReference(bits, parameter) : Word{};
  }
}

inline uint64_t BoundMethod::takeResult(Call &call, Word result) const {
  // With an exception pending, the JVM ignores the result, and C often leaves it undefined.
  const Kind kind = call.pending() == nullptr ? result_ : Kind::Void;
  if (kind == Kind::Object)
    return reinterpret_cast<uintptr_t>(call.finish(checkResult(call, Pointer(result))));
  if (kind == Kind::Long)
    call.thread().expose(result);
  call.finish(nullptr);
  return kind != Kind::Void ? widen(result.value) : 0;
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
    ticket_ = global_.ticket();
  const std::shared_ptr<Instance> kept = recorded ? instance.share() : nullptr;
  std::optional<kernel::Process::RepeatedStep> step;
  if (recorded)
    step.emplace(instance.process());
  const Outcome outcome = callIn(CallStack::current(), instance, berth, words);
  step.reset();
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
