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

/// Nearly every method has few parameters, and none has more than 255 after its `JNIEnv` and class.
constexpr size_t kFewArguments = 12;
constexpr size_t kMostArguments = 257;

JNIEnv *envIn(const uint64_t *words) { return reinterpret_cast<JNIEnv *>(words[0]); }

[[gnu::noinline]] Word lookUpHandle(Thread &thread, uint64_t address) {
  return thread.ownPointer(address).value_or(Pointer(integer(address))).word();
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         kernel::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      isGlobal_(function != nullptr && scope == kernel::Scope::Global), result_(method_.type->kind),
      stub_(method_.parameters.size() + 2 <= kFewArguments ? enter<kFewArguments>
                                                           : enter<kMostArguments>,
            this, std::ranges::any_of(method_.parameters, isFloat, &Type::kind)) {
  if (function == nullptr)
    return;
  ArgumentLayout layout;
  const auto add = [&](Kind kind, Facts facts) {
    const size_t place = layout.place(isFloat(kind));
    parameters_.emplace_back(static_cast<uint32_t>(place), kind, facts);
  };
  layout.place(false); // The JNIEnv.
  const Type &declaring = *method_.declaring;
  add(Kind::Object, method_.isStatic ? Facts::denoting(declaring) : Facts::instanceOf(declaring));
  for (const Type *type : method_.parameters)
    add(type->kind, Facts::instanceOf(*type));
  checkSignature();
  arity_ = std::string_view(function->signature).size() - 1;
  widensResult_ = result_ == Kind::Long && function->signature[0] == 'i';
  parameters_.resize(std::max<size_t>(arity_, 1) - 1);
  for (size_t i = 0; i < parameters_.size(); ++i)
    parameters_[i].isHandle =
        parameters_[i].kind == Kind::Long && function->signature[i + 2] == 'p';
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

template <size_t kRoom>
uint64_t BoundMethod::enter(const void *self, const uint64_t *words) noexcept {
  const auto &method = *static_cast<const BoundMethod *>(self);
  std::array<Word, kRoom> arguments;
  try {
    if (method.isGlobal_) [[likely]] {
      ThreadState &state = ThreadState::current();
      const Hazard hazard(state, method.scopes_.global());
      if (hazard.keepsLiveSandbox()) [[likely]]
        return method.visit(state, hazard, words, arguments.data());
    }
    return method.enterWithLease(words, arguments.data());
  } catch (...) {
    translateException(envIn(words));
    return 0;
  }
}

uint64_t BoundMethod::enterWithLease(const uint64_t *words, Word *arguments) const {
  if (function_ == nullptr)
    throw LoadError(method_.name + " was unregistered");
  ThreadState &state = ThreadState::current();
  const Lease lease(envIn(words), scopes_, scope_, reinterpret_cast<jobject>(words[1]));
  return visit(state, lease, words, arguments);
}

template <typename Keeper>
inline uint64_t BoundMethod::visit(ThreadState &state, const Keeper &keeper, const uint64_t *words,
                                   Word *arguments) const {
  JNIEnv *env = envIn(words);
  Instance &instance = keeper.instance();
  Global pending;
  uint64_t result = 0;
  try {
    const Visit inside(instance.sandbox);
    Call call(state, instance, env, &inside.thread(), pending);
    result = run(call, words, arguments);
  } catch (const Fault &fault) {
    keeper.settle(env, /*faulted=*/true);
    instance.library->throwFault(env, fault, pending.get());
    return 0;
  }
  keeper.settle(env, /*faulted=*/false);
  if (pending) [[unlikely]]
    env->Throw(static_cast<jthrowable>(pending.get()));
  return result;
}

inline uint64_t BoundMethod::run(Call &call, const uint64_t *words, Word *arguments) const {
  Word *next = arguments;
  *next++ = call.instance().env;
  for (const Parameter &parameter : parameters_) {
    const uint64_t bits = words[parameter.place];
    if (parameter.kind == Kind::Object)
      *next++ = call.sealArgument(reinterpret_cast<jobject>(bits), parameter.facts).word();
    else if (parameter.isHandle) [[unlikely]]
      *next++ = lookUpHandle(call.thread(), bits);
    else
      *next++ = integer(normalize(parameter.kind, bits));
  }
  const Word result = call.thread().call(*function_, {arguments, arity_});

  // With an exception pending, the JVM ignores the result, and C often leaves it undefined.
  const Kind kind = call.pending() == nullptr ? result_ : Kind::Void;
  if (kind == Kind::Object)
    return reinterpret_cast<uintptr_t>(call.finish(checkResult(call, Pointer(result))));
  if (kind == Kind::Long) [[clang::noinline]]
    call.thread().expose(result);
  call.finish(nullptr);
  return normalize(widensResult_ ? Kind::Int : kind, result.value);
}

jobject BoundMethod::checkResult(Call &call, Pointer result) const {
  try {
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
