#include "bound_method.h"

#include <algorithm>
#include <array>

#include "reference.h"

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

[[gnu::noinline]] Word lookUpHandle(Thread &thread, uint64_t address) {
  return thread.ownPointer(address).value_or(Pointer(integer(address))).word();
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         kernel::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      global_(scopes.global()), result_(method_.type->kind),
      returnsNumber_(result_ != Kind::Object && result_ != Kind::Long && result_ != Kind::Boolean),
      widenResult_(kindInC(result_, function)), stub_(makeStub()) {
  if (function == nullptr)
    return;
  ArgumentLayout layout;
  const auto add = [&](Kind kind, Facts facts) {
    const size_t place = layout.place(isFloat(kind));
    const Passing passing = kind == Kind::Object    ? Passing::Reference
                            : kind == Kind::Boolean ? Passing::Boolean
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
  if (state == nullptr || sandbox == nullptr ||
      state->inUse.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
    return enterWithLease(&slot, words);
  try {
    const Hazard hazard(*state, slot, *sandbox);
    if (hazard.isCurrent()) [[likely]]
      if (Thread *thread = PlainVisit::admit(*sandbox)) [[likely]]
        return visit<kCount, PlainVisit>(*state, hazard, *thread, words);
    return enterWithLease(&slot, words);
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

uint64_t BoundMethod::enterWithLease(Slot *slot, const uint64_t *words) const noexcept {
  try {
    const Lease lease(envIn(words), scopes_, slot,
                      scope_ == kernel::Scope::Object ? receiverIn(words) : nullptr);
    return visit<kAny, Visit>(ThreadState::current(), lease, lease.instance().sandbox, words);
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

template <size_t kCount, typename Inside, typename Keeper>
inline uint64_t BoundMethod::visit(ThreadState &state, const Keeper &keeper, auto &entrance,
                                   const uint64_t *words) const {
  Global pending;
  uint64_t result = 0;
  try {
    Call call(state, keeper.instance(), envIn(words), pending);
    result = run<kCount>(call, Inside(entrance), words);
  } catch (const Fault &fault) {
    keeper.settle(envIn(words), /*faulted=*/true);
    [[clang::noinline]] keeper.instance().library->throwFault(envIn(words), fault, pending.get());
    return 0;
  }
  keeper.settle(envIn(words), /*faulted=*/false);
  if (pending) [[unlikely]]
    envIn(words)->Throw(static_cast<jthrowable>(pending.get()));
  return result;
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
    else
      arguments[i + 1] = lookUpHandle(thread, bits);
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
  } catch (const Fault &cause) {
    // The sandboxed code has returned, so the machine has not seen this fault.
    if (call.instance().policy().onFault == kernel::OnFault::Reset)
      call.instance().retire("a native method returned a bad reference");
    Fault fault(cause.kind(), cheri::format("the result of {}: {}", method_.name, cause.message()));
    fault.setFrames({{function_->name, {}, 0}});
    throw Fault(std::move(fault));
  }
}

} // namespace cheri::jvm
