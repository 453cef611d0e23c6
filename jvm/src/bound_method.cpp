#include "bound_method.h"

#include <algorithm>
#include <array>

#include "recovery.h"
#include "reference.h"
#include "revoker.h"

namespace cheri::jvm {
namespace {

/// Whether a letter of a C signature can carry a Java value. Real libraries are loose about the
/// widths of integers, which harms nothing, and keep pointers in longs.
bool fits(char letter, Kind kind) {
  const bool isInteger = std::string_view("zbsil").find(letter) != std::string_view::npos;
  switch (kind) {
  case Kind::Object:
    return letter == 'p';
  case Kind::Float:
    return letter == 'f';
  case Kind::Double:
    return letter == 'd';
  case Kind::Long:
    return isInteger || letter == 'p';
  case Kind::Void:
    return true;
  default:
    return isInteger;
  }
}

bool isFloat(Kind kind) { return kind == Kind::Float || kind == Kind::Double; }

/// Nearly every method has fewer, counting its `JNIEnv` and receiver.
constexpr size_t kFewArguments = 24;

/// C may return 32 bits where Java expects a long, and then the sign must be extended.
Kind kindInC(Kind result, const abi::Function *function) {
  return result == Kind::Long && function != nullptr && function->signature[0] == 'i' ? Kind::Int
                                                                                      : result;
}

JNIEnv *envIn(const uint64_t *words) { return reinterpret_cast<JNIEnv *>(words[0]); }

jobject receiverIn(const uint64_t *words) { return reinterpret_cast<jobject>(words[1]); }

/// Lets go of a sandbox that has been superseded, or that was for this call alone.
[[gnu::cold, gnu::noinline]] void leaveForGood(JNIEnv *env, Slot *slot, const Instance &instance) {
  ThreadState &state = ThreadState::current();
  exitOrphanedMonitors(env, state, state.isInside(instance) ? nullptr : &instance);
  if (slot != nullptr)
    slot->dropSuperseded();
}

/// The one way out of a call that has faulted. It leaves the exception pending.
[[gnu::cold, gnu::noinline]] void endWithFault(Call &call, Slot *slot, const Fault &fault) {
  JNIEnv *env = call.env();
  Instance &instance = call.instance();
  const bool isKept = instance.scope != kernel::Scope::Method;
  bool restarted = isKept && decideRestart(call, fault);
  call.leave();
  if (isKept)
    restarted |= collectAfterFault(env, instance, fault);
  else
    instance.reusable = false;
  if (!isKept || instance.sandbox.superseded())
    leaveForGood(env, slot, instance);
  instance.library->throwFault(env, fault, call.pending(), restarted);
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         kernel::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      global_(scopes.global()),
      // What an object's own sandbox is told concerns no other.
      probesLeft_(scope == kernel::Scope::Object ? 0 : kInitialiserProbes),
      result_(method_.type->kind),
      returnsNumber_(result_ != Kind::Object && result_ != Kind::Long && result_ != Kind::Boolean),
      widenResult_(kindInC(result_, function)), stub_(makeStub()) {
  if (function == nullptr)
    return;
  ArgumentLayout layout;
  const auto add = [&](Kind kind, Facts facts) {
    const size_t place = layout.place(isFloat(kind));
    const Passing passing = kind == Kind::Object    ? Passing::Reference
                            : kind == Kind::Boolean ? Passing::Boolean
                            : kind == Kind::Long    ? Passing::Long
                                                    : Passing::Number;
    parameters_.emplace_back(static_cast<uint32_t>(place), kind, passing,
                             facts.with(Facts::kArgument), Widening(kind));
  };
  layout.place(false); // The JNIEnv.
  const Type &declaring = *method_.declaring;
  add(Kind::Object, method_.isStatic ? Facts::denoting(declaring) : Facts::instanceOf(declaring));
  for (const Type *type : method_.parameters)
    add(type->kind, Facts::instanceOf(*type));
  checkSignature();
  const std::string_view signature = function->signature;
  while (!parameters_.empty() && parameters_.size() + 2 > signature.size())
    parameters_.pop_back();
  for (size_t i = 0; i < parameters_.size(); ++i)
    if (parameters_[i].kind == Kind::Long && signature[i + 2] == 'p')
      parameters_[i].passing = Passing::Handle;
}

EntryStub BoundMethod::makeStub() const {
  const bool takesFloats = std::ranges::any_of(method_.parameters, isFloat, &Type::kind);
  if (function_ == nullptr || scope_ != kernel::Scope::Global || !ThreadState::canPublish())
    return {enter, this, takesFloats};
  constexpr std::array kDirect{enterDirectly<1>, enterDirectly<2>, enterDirectly<3>,
                               enterDirectly<4>};
  // The signature starts with the result and the JNIEnv. Too short a one wraps round.
  const size_t index = std::string_view(function_->signature).size() - 3;
  if (index < kDirect.size() && !takesFloats && !isFloat(result_))
    return {kDirect[index], this};
  return {enter, this, takesFloats};
}

void BoundMethod::checkSignature() const {
  const auto refuse = [&](std::string_view problem) {
    throw LoadError(cheri::format("{} cannot be bound to the C function {}: {}", method_.name,
                                  function_->name, problem));
  };
  const std::string_view signature = function_->signature;
  if (function_->invoker == nullptr)
    refuse("it uses a type that the JNI does not have");
  if (signature.size() > parameters_.size() + 2)
    refuse("it takes more parameters than Java passes");
  if (!fits(signature[0], method_.type->kind))
    refuse(cheri::format("its result cannot be a Java {}", method_.type->name));
  for (size_t i = 1; i < signature.size(); ++i) {
    const Kind kind = i == 1 ? Kind::Object : parameters_[i - 2].kind;
    if (!fits(signature[i], kind))
      refuse(cheri::format("its parameter {} cannot take a Java {}", i, name(kind)));
  }
}

template <size_t kCount>
uint64_t BoundMethod::enterDirectly(uint64_t env, uint64_t receiver, uint64_t first,
                                    uint64_t second, uint64_t third, const void *self) noexcept {
  const std::array all{env, receiver, first, second, third};
  std::array<uint64_t, kCount + 1> words;
  std::copy_n(all.begin(), words.size(), words.begin());
  const auto &method = *static_cast<const BoundMethod *>(self);
  return method.enterSlot<kCount>(method.global_, words.data());
}

uint64_t BoundMethod::enter(const void *self, const uint64_t *words) noexcept {
  const auto &method = *static_cast<const BoundMethod *>(self);
  Slot *slot = method.scope_ == kernel::Scope::Method ? nullptr : &method.global_;
  try {
    if (method.function_ == nullptr)
      throw LoadError(method.method_.name + " was unregistered");
    if (method.scope_ == kernel::Scope::Object)
      slot = &method.scopes_.slotOf(envIn(words), receiverIn(words));
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
  return slot != nullptr && ThreadState::canPublish() ? method.enterSlot<kAny>(*slot, words)
                                                      : method.enterWithLease(slot, words);
}

template <size_t kCount>
inline uint64_t BoundMethod::enterSlot(Slot &slot, const uint64_t *words) const noexcept {
  ThreadState *state = ThreadState::find();
  Sandbox *sandbox = slot.ready();
  if (state == nullptr || sandbox == nullptr || state->innermost != nullptr ||
      state->inUse.load(std::memory_order_relaxed) != nullptr ||
      probesLeft_.load(std::memory_order_relaxed) > 0) [[unlikely]]
    return enterWithLease(&slot, words);
  try {
    const Hazard hazard(*state, slot, *sandbox);
    if (hazard.isCurrent()) [[likely]] {
      if (Thread *thread = PlainVisit::admit(*sandbox)) [[likely]]
        return visit<kCount, PlainVisit>(*state, &slot, hazard.instance(), *thread, words).result;
      if (!sandbox->superseded())
        return visitKept(*state, slot, hazard.instance(), words);
    }
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
  return enterWithLease(&slot, words);
}

uint64_t BoundMethod::visitKept(ThreadState &state, Slot &slot, Instance &instance,
                                const uint64_t *words) const {
  return visit<kAny, Visit>(state, &slot, instance, instance.sandbox, words).result;
}

uint64_t BoundMethod::enterWithLease(Slot *slot, const uint64_t *words) const noexcept {
  JNIEnv *env = envIn(words);
  try {
    std::optional<RecordedCall> recorded = probesLeft_.load(std::memory_order_relaxed) > 0
                                               ? recordIfInitialising(words)
                                               : std::nullopt;
    const Lease lease(env, scopes_, slot,
                      scope_ == kernel::Scope::Object ? receiverIn(words) : nullptr);
    Instance &instance = lease.instance();
    const Outcome outcome =
        visit<kAny, Visit>(ThreadState::current(), slot, instance, instance.sandbox, words);
    if (recorded && !outcome.faulted) [[unlikely]] {
      recorded->result = outcome.result;
      recorded->threw = env->ExceptionCheck() != 0;
      scopes_.initialisers().add(std::move(*recorded));
    }
    return outcome.result;
  } catch (...) {
    translateException(env);
    return 0;
  }
}

template <size_t kCount, typename Inside>
inline BoundMethod::Outcome BoundMethod::visit(ThreadState &state, Slot *slot, Instance &instance,
                                               auto &entrance, const uint64_t *words) const {
  JNIEnv *env = envIn(words);
  Global pending;
  uint64_t result = 0;
  {
    Call call(state, instance, env, pending);
    try {
      result = run<kCount>(call, Inside(entrance), words);
    } catch (const Fault &fault) {
      endWithFault(call, slot, fault);
      return {.faulted = true};
    }
  }
  if (!state.monitors.empty() &&
      (instance.scope == kernel::Scope::Method || instance.sandbox.superseded())) [[unlikely]]
    leaveForGood(env, slot, instance);
  if (std::is_same_v<Inside, PlainVisit> || instance.scope != kernel::Scope::Method)
    noteActivity(env, instance);
  if (pending) [[unlikely]]
    env->Throw(static_cast<jthrowable>(pending.get()));
  return {result};
}

template <size_t kCount, typename Inside>
inline uint64_t BoundMethod::run(Call &call, const Inside &inside, const uint64_t *words) const {
  Thread &thread = inside.thread();
  const size_t count = kCount == kAny ? parameters_.size() : kCount;
  std::array<Word, kCount == kAny ? kFewArguments : kCount + 1> few;
  std::unique_ptr<Word[]> many;
  if (count >= few.size()) [[unlikely]]
    many = std::make_unique_for_overwrite<Word[]>(count + 1);
  Word *arguments = many != nullptr ? many.get() : few.data();
  const Parameter *parameters = parameters_.data();
  const auto seal = [&, depth = call.depth()](uint64_t handle, const Parameter &parameter) {
    const Payload payload{reinterpret_cast<jobject>(handle), parameter.facts.atDepth(depth).bits()};
    return thread.sealPrivate(SealType::Reference, payload).word();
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
  const Word result = inside.call(*function_, arguments);
  if (!returnsNumber_)
    return finish(call, result);
  call.finish(nullptr);
  return widenResult_(result.value);
}

uint64_t BoundMethod::finish(Call &call, Word result) const {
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
      ~Uses() { call.endGlobalUses(); }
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

std::optional<RecordedCall> BoundMethod::recordIfInitialising(const uint64_t *words) const {
  JNIEnv *env = envIn(words);
  Library &library = *scopes_.library();
  const bool isInitialising = env->CallBooleanMethod(library.host(), java.host.isInitialising) != 0;
  propagate(env);
  if (!isInitialising) {
    --probesLeft_;
    return std::nullopt;
  }
  const Local<jobjectArray> objects(env,
                                    env->NewObjectArray(static_cast<jsize>(parameters_.size()),
                                                        builtin(Builtin::Object).handle, nullptr));
  std::vector<uint64_t> numbers;
  for (const Parameter &parameter : parameters_) {
    if (parameter.passing == Passing::Reference)
      env->SetObjectArrayElement(objects.get(), static_cast<jsize>(numbers.size()),
                                 reinterpret_cast<jobject>(words[parameter.place]));
    propagate(env);
    numbers.push_back(words[parameter.place]);
  }
  const Local<> kept(env,
                     env->CallObjectMethod(library.host(), java.host.keepArguments, objects.get()));
  return RecordedCall{this, std::move(numbers),
                      kept.get() != nullptr ? library.anchor().keep(env, kept.get())
                                            : Anchor::Kept()};
}

void BoundMethod::replay(JNIEnv *env, Instance &instance, const RecordedCall &recorded) const {
  if (env->PushLocalFrame(static_cast<jint>(parameters_.size()) + 16) != JNI_OK)
    throw Thrown{};
  const struct Frame {
    JNIEnv *env;
    ~Frame() { env->PopLocalFrame(nullptr); }
  } frame{env};
  const Local<jobjectArray> objects(env, env->CallObjectMethod(instance.library->host(),
                                                               java.host.copyArguments,
                                                               recorded.objects.get()));
  std::vector<uint64_t> words(ArgumentLayout::kFirstOnStack + parameters_.size());
  words[0] = reinterpret_cast<uint64_t>(env);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const bool isObject = parameters_[i].passing == Passing::Reference;
    words[parameters_[i].place] = isObject ? reinterpret_cast<uint64_t>(env->GetObjectArrayElement(
                                                 objects.get(), static_cast<jsize>(i)))
                                           : recorded.numbers[i];
    propagate(env);
  }
  const Outcome outcome =
      visit<kAny, Visit>(ThreadState::current(), nullptr, instance, instance.sandbox, words.data());
  ++instance.library->otherVisits;
  if (recorded.threw && !outcome.faulted)
    env->ExceptionClear();
  propagate(env);
  if (result_ == Kind::Long)
    instance.renameHandle(recorded.result, outcome.result);
}

} // namespace cheri::jvm
