// One native call, from top to bottom: `enter` picks the sandbox, `callIn` runs the call there and
// leaves, `run` visits the sandbox, and `cross` passes the arguments to C and the result back. The
// `Unusually` functions take the same steps out of line. A fault leaves by `leaveWithFault`, and by
// no other way.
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
      returnsNumber_(result_ != Kind::Object && result_ != Kind::Long && result_ != Kind::Boolean),
      widenResult_(resultInC(result_, function)), stub_(makeStub()) {}

EntryStub BoundMethod::makeStub() const {
  constexpr std::array kByCount{fromRegisters<1>, fromRegisters<2>, fromRegisters<3>,
                                fromRegisters<4>};
  const bool takesFloats = std::ranges::any_of(method_.parameters, isFloat, &Type::kind);
  if (scope_ == policy::Scope::Global && !java.isLax && !takesFloats && !isFloat(result_) &&
      !parameters_.empty() && parameters_.size() <= kByCount.size())
    return {kByCount[parameters_.size() - 1], this};
  return {fromStub, this, takesFloats};
}

[[gnu::flatten]] uint64_t BoundMethod::fromStub(const void *self, const uint64_t *words) noexcept {
  return static_cast<const BoundMethod *>(self)->enter<kAny>(words);
}

template <size_t kCount>
[[gnu::flatten]] uint64_t BoundMethod::fromRegisters(uint64_t env, uint64_t receiver,
                                                     uint64_t first, uint64_t second,
                                                     uint64_t third, const void *self) noexcept {
  const std::array all{env, receiver, first, second, third};
  std::array<uint64_t, kCount + 1> words;
  std::copy_n(all.begin(), words.size(), words.begin());
  return static_cast<const BoundMethod *>(self)->enter<kCount>(words.data());
}

template <size_t kCount> inline uint64_t BoundMethod::enter(const uint64_t *words) const noexcept {
  try {
    CallStack &stack = CallStack::current();
    Berth *berth = kCount == kAny ? berthFor(words) : &global_;
    const bool isOwned = kCount == kAny && scope_ == policy::Scope::Object;
    const Lease lease(stack, envIn(words), scopes_, berth, isOwned ? receiverIn(words) : nullptr);
    // A class may have been initialised since the object's sandbox started.
    if (isOwned && scopes_.initialisers().areAheadOf(lease.instance()) &&
        !stack.isInside(lease.instance())) [[unlikely]]
      scopes_.initialisers().catchUp(envIn(words), lease.instance());
    if (!lease.isUsual() || probesLeft_.load(std::memory_order_relaxed) > 0) [[unlikely]]
      return callUnusually(lease.instance(), berth, words);
    return callIn<kCount>(stack, nullptr, lease.instance(), berth, words).result;
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

template <size_t kCount>
inline Outcome BoundMethod::callIn(CallStack &stack, Call *outer, Instance &instance, Berth *berth,
                                   const uint64_t *words) const {
  Call call(stack, outer, instance, envIn(words));
  uint64_t result = 0;
  try {
    result = run<kCount>(call, words);
  } catch (const Fault &fault) {
    leaveWithFault(call, berth, fault);
    return {.faulted = true};
  }
  if (call.pending() != nullptr || !stack.monitors.empty() || needsListing(instance)) [[unlikely]]
    leaveWithLooseEnds(call, berth);
  return {result};
}

template <size_t kCount> inline uint64_t BoundMethod::run(Call &call, const uint64_t *words) const {
  const Visit visit(call.instance().sandbox);
  if (!visit.isUsual()) [[unlikely]]
    return crossUnusually(call, visit, words);
  return cross<kCount>(call, visit, words);
}

template <size_t kCount>
inline uint64_t BoundMethod::cross(Call &call, const Visit &visit, const uint64_t *words) const {
  using Passing = Parameter::Passing;
  Thread &thread = visit.thread();
  const size_t count = kCount == kAny ? parameters_.size() : kCount;
  std::array<Word, kCount == kAny ? kFewArguments : kCount + 1> few;
  std::unique_ptr<Word[]> many;
  if (count >= few.size()) [[unlikely]]
    many = std::make_unique_for_overwrite<Word[]>(count + 1);
  Word *arguments = many != nullptr ? many.get() : few.data();
  const Parameter *parameters = parameters_.data();
  const auto seal = [&, depth = call.depth()](uint64_t handle, const Parameter &parameter) {
    const Payload payload{reinterpret_cast<jobject>(handle), parameter.facts.atDepth(depth).bits()};
    return thread.sealPrivate(kReference, payload).word();
  };
  // The receiver comes first.
  if (count != 0)
    arguments[1] = seal(words[1], parameters[0]);
  for (size_t i = 1; i < count; ++i) {
    const Parameter &parameter = parameters[i];
    const uint64_t bits = words[kCount == kAny ? parameter.place : i + 1];
    if (parameter.passing == Passing::Reference)
      arguments[i + 1] = bits != 0 ? seal(bits, parameter) : Word{};
    else if (parameter.passing == Passing::Number)
      arguments[i + 1] = integer(parameter.widening(bits));
    else if (parameter.passing == Passing::Boolean)
      arguments[i + 1] = integer(normalize(Kind::Boolean, bits));
    else if (parameter.passing == Passing::Long)
      arguments[i + 1] = integer(call.instance().renamedHandles.current(bits));
    else
      arguments[i + 1] = thread.castHandle(call.instance().renamedHandles.current(bits)).word();
  }
  arguments[0] = call.instance().env;
  call.setThread(thread);
  const Word result = visit.call(*function_, arguments);
  if (!returnsNumber_)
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

Outcome BoundMethod::callIn(Instance &instance, Berth *berth, const uint64_t *words) const {
  CallStack &stack = CallStack::current();
  return callIn<kAny>(stack, stack.innermost, instance, berth, words);
}

[[gnu::flatten]] uint64_t BoundMethod::crossUnusually(Call &call, const Visit &visit,
                                                      const uint64_t *words) const {
  return cross<kAny>(call, visit, words);
}

uint64_t BoundMethod::callUnusually(Instance &instance, Berth *berth, const uint64_t *words) const {
  if (probesLeft_.load(std::memory_order_relaxed) <= 0)
    return callIn(instance, berth, words).result;
  JNIEnv *env = envIn(words);
  std::optional<RecordedCall> recorded = recordIfInitialising(env, *instance.loaded, *this, words);
  if (!recorded)
    --probesLeft_;
  const Outcome outcome = callIn(instance, berth, words);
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
