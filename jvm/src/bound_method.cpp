#include "bound_method.h"

#include <alloca.h>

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

/// Keeps the sign of a `jint` that C returns where Java expects a `long`.
uint64_t widen(char letter, uint64_t bits) {
  return letter == 'i' ? toBits(fromBits<jint>(bits)) : bits;
}

} // namespace

BoundMethod::BoundMethod(Scopes &scopes, Member method, const abi::Function *function,
                         kernel::Scope scope)
    : scopes_(scopes), method_(std::move(method)), function_(function), scope_(scope),
      stub_(enter, this) {
  if (function == nullptr)
    return;
  ArgumentLayout layout;
  const auto add = [&](Kind kind, Facts facts) {
    const size_t place = layout.place(kind == Kind::Float || kind == Kind::Double);
    parameters_.emplace_back(static_cast<uint32_t>(place), kind, facts);
  };
  layout.place(false); // The JNIEnv.
  const Type &declaring = *method_.declaring;
  add(Kind::Object, method_.isStatic ? Facts::denoting(declaring) : Facts::instanceOf(declaring));
  for (const Type *type : method_.parameters)
    add(type->kind, Facts::instanceOf(*type));
  checkSignature();
  arity_ = std::string_view(function->signature).size() - 1;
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

uint64_t BoundMethod::enter(const void *self, const uint64_t *words) noexcept {
  auto *env = reinterpret_cast<JNIEnv *>(words[0]);
  try {
    return static_cast<const BoundMethod *>(self)->dispatch(env, words);
  } catch (...) {
    translateException(env);
    return 0;
  }
}

uint64_t BoundMethod::dispatch(JNIEnv *env, const uint64_t *words) const {
  if (function_ == nullptr)
    throw LoadError(method_.name + " was unregistered");
  ThreadState &state = ThreadState::current();
  Lease lease(env, state, scopes_, scope_, reinterpret_cast<jobject>(words[1]));
  Instance &instance = lease.instance();
  Global pending;
  uint64_t result = 0;
  try {
    const Visit visit(instance.sandbox);
    Call call(state, instance, env, &visit.thread(), pending);
    result = run(call, words);
  } catch (const Fault &fault) {
    lease.settle(env, /*faulted=*/true);
    instance.library->throwFault(env, fault, pending.get());
    return 0;
  }
  lease.settle(env, /*faulted=*/false);
  if (pending)
    env->Throw(static_cast<jthrowable>(pending.get()));
  return result;
}

uint64_t BoundMethod::run(Call &call, const uint64_t *words) const {
  // A method has at most 255 parameters.
  auto *arguments = static_cast<Word *>(alloca((parameters_.size() + 1) * sizeof(Word)));
  Word *next = arguments;
  *next++ = call.instance().env;
  for (const Parameter &parameter : parameters_) {
    const uint64_t bits = words[parameter.place];
    if (parameter.kind == Kind::Object)
      *next++ = call.sealArgument(reinterpret_cast<jobject>(bits), parameter.facts).word();
    else if (parameter.isHandle)
      *next++ = call.thread().ownPointer(bits).value_or(Pointer(integer(bits))).word();
    else
      *next++ = integer(normalize(parameter.kind, bits));
  }
  const Word result = call.thread().call(*function_, {arguments, arity_});

  // With an exception pending, the JVM ignores the result, and C often leaves it undefined.
  const Kind kind = call.pending() == nullptr ? method_.type->kind : Kind::Void;
  if (kind == Kind::Object)
    return reinterpret_cast<uintptr_t>(call.finish(checkResult(call, Pointer(result))));
  if (kind == Kind::Long)
    call.thread().expose(result);
  call.finish(nullptr);
  return normalize(kind, widen(function_->signature[0], result.value));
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
