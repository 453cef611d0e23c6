// Calling methods and constructors.
#include <array>
#include <vector>

#include "functions.h"

namespace cheri::jvm {
namespace {

/// How the arguments come, in the order of each triple in the JNI's table. All are 8-byte slots.
enum class Form : uint8_t { Variadic, List, Array };
enum class Dispatch : uint8_t { Virtual, Nonvirtual, Static, New };

/// A call's arguments, copied and then checked against the method's signature.
class Arguments {
public:
  Arguments(Call &call, const Member &method, Pointer slots, Form form) {
    const size_t count = method.parameters.size();
    if (form != Form::Array) {
      // The owner of a va_list may have put more in it than is meant for this method.
      const uint64_t given = call.thread().remaining(slots) / sizeof(jvalue);
      if (given < count || (given > count && form == Form::Variadic))
        misuse("{} takes {} arguments, but was given {}", method.name, count, given);
    }
    if (count > few_.size()) [[unlikely]]
      [[clang::noinline]] many_.resize(count);
    jvalue *values = many_.empty() ? few_.data() : many_.data();
    for (size_t i = 0; i < count; ++i) {
      const Pointer slot = slots + i * sizeof(jvalue);
      const Type &type = *method.parameters[i];
      values[i] = type.kind == Kind::Object ? reference(call, slot, method, i)
                                            : primitive(call, slot, method, i, form);
    }
  }

  [[nodiscard]] const jvalue *data() const { return many_.empty() ? few_.data() : many_.data(); }

private:
  static std::string role(const Member &method, size_t index) {
    return cheri::format("argument {} of {}", index + 1, method.name);
  }

  [[gnu::noinline]] jvalue reference(Call &call, Pointer slot, const Member &method, size_t index) {
    Reference value(call, call.thread().loadCapability(slot));
    const Type &type = *method.parameters[index];
    if (!value.isNull() && !value.is(type))
      value.refuse(type.name, role(method, index));
    const jvalue result{.l = value.get()};
    if (value.isTransient())
      held_.push_back(std::move(value));
    return result;
  }

  static jvalue primitive(Call &call, Pointer slot, const Member &method, size_t index, Form form) {
    const Kind kind = method.parameters[index]->kind;
    const Pointer word = call.thread().loadCapability(slot);
    uint64_t bits = word.address();
    if (kind == Kind::Long)
      call.thread().expose(word.word());
    else if (form != Form::Array && bits > UINT32_MAX && isLocalReference(call, word))
      misuse("{} is a reference; expected {}", role(method, index), name(kind));
    if (kind == Kind::Float && form != Form::Array)
      bits = toBits(static_cast<jfloat>(fromBits<jdouble>(bits)));
    return {.j = static_cast<jlong>(normalize(kind, bits))};
  }

  [[gnu::noinline]] static bool isLocalReference(Call &call, Pointer word) {
    try {
      return word.word().tag != 0 &&
             call.thread().unsealPrivate(word, SealType::Reference) != nullptr;
    } catch (const Fault &) {
      return false;
    }
  }

  std::array<jvalue, 8> few_;
  std::vector<jvalue> many_;
  std::vector<Reference> held_;
};

[[gnu::always_inline]] inline void checkMethod(const Member &method, bool isStatic, Kind result) {
  if (method.isStatic != isStatic)
    misuse("{} is {}static", method.name, method.isStatic ? "" : "not ");
  const Kind actual = method.type == nullptr ? Kind::Void : method.type->kind;
  if (actual != result)
    misuse("{} returns {}, not {}", method.name,
           method.type == nullptr ? "void" : method.type->name, name(result));
}

/// Returns the bits of a primitive, or a local handle.
uint64_t invokeHost(JNIEnv *env, Dispatch dispatch, jobject receiver, const Member &method,
                    Kind kind, const jvalue *values) {
  jclass type = method.declaring->handle;
  const auto invoke = [&]<typename T>() {
    if (dispatch == Dispatch::Virtual)
      return (env->*Methods<T>::kCall)(receiver, method.method, values);
    if (dispatch == Dispatch::Nonvirtual)
      return (env->*Methods<T>::kCallNonvirtual)(receiver, type, method.method, values);
    return (env->*Methods<T>::kCallStatic)(type, method.method, values);
  };
  uint64_t bits = 0;
  if (dispatch == Dispatch::New)
    bits = reinterpret_cast<uintptr_t>(env->NewObjectA(type, method.method, values));
  else if (kind == Kind::Void)
    invoke.operator()<void>();
  else if (kind == Kind::Object)
    bits = reinterpret_cast<uintptr_t>(invoke.operator()<jobject>());
  else
    withPrimitive(kind, [&]<typename T>() { bits = toBits(invoke.operator()<T>()); });
  return bits;
}

/// Has the host refuse a call that would land where the sandbox may not go.
void checkTarget(Call &call, Dispatch dispatch, jobject receiver, const Member &method) {
  JNIEnv *env = call.env();
  Library &library = call.library();
  if (dispatch == Dispatch::Virtual) {
    library.catalog().checkReceiver(env, library.host(), method, receiver);
  } else if (dispatch == Dispatch::Nonvirtual && method.role == Member::Role::Method) {
    env->CallVoidMethod(library.host(), java.host.checkNonvirtual, receiver,
                        toReflected(env, method).get());
    propagate(env);
  }
}

Pointer invoke(Call &call, Dispatch dispatch, jobject receiver, const Member &method, Kind kind,
               const Arguments &arguments) {
  JNIEnv *env = call.env();
  const uint64_t bits = call.inJava([&] {
    checkTarget(call, dispatch, receiver, method);
    return invokeHost(env, dispatch, receiver, method, kind, arguments.data());
  });
  if (env->ExceptionCheck()) [[unlikely]] {
    call.takeException();
    return {};
  }
  if (kind != Kind::Object)
    return Pointer(integer(bits));
  const Type &type = dispatch == Dispatch::New ? *method.declaring : *method.type;
  return call.newLocal(reinterpret_cast<jobject>(bits), Facts::instanceOf(type));
}

Pointer callInstance(Call &call, Dispatch dispatch, Reference &receiver, const Member &method,
                     Kind kind, Pointer slots, Form form) {
  checkMethod(method, false, kind);
  receiver.requireNonNull(*method.declaring, "the receiver");
  const Arguments arguments(call, method, slots, form);
  if (method.role == Member::Role::Constructor) {
    receiver.beginConstruction(*method.declaring);
    dispatch = Dispatch::Nonvirtual;
  }
  return invoke(call, dispatch, receiver.get(), method, kind, arguments);
}

template <Kind kKind, Form kForm>
Pointer callVirtual(Call &call, Reference receiver, MethodId id, Pointer slots) {
  return callInstance(call, Dispatch::Virtual, receiver, id.member, kKind, slots, kForm);
}

template <Kind kKind, Form kForm>
Pointer callNonvirtual(Call &call, Reference receiver, Class named, MethodId id, Pointer slots) {
  requireInherits(call, named.type, id.member);
  receiver.requireNonNull(named.type, "the receiver");
  return callInstance(call, Dispatch::Nonvirtual, receiver, id.member, kKind, slots, kForm);
}

Pointer callClass(Call &call, const Type &type, const Member &method, Kind kind, Pointer slots,
                  Form form) {
  checkMethod(method, true, kind);
  requireInherits(call, type, method);
  return invoke(call, Dispatch::Static, nullptr, method, kind, {call, method, slots, form});
}

template <Kind kKind, Form kForm>
Pointer callStatic(Call &call, Class named, MethodId id, Pointer slots) {
  return callClass(call, named.type, id.member, kKind, slots, kForm);
}

template <Form kForm> Pointer newObject(Call &call, Class named, MethodId id, Pointer slots) {
  const Member &method = id.member;
  if (method.role != Member::Role::Constructor || method.declaring != &named.type)
    misuse("{} is not a constructor of {}", method.name, named.type.name);
  return invoke(call, Dispatch::New, nullptr, method, Kind::Object, {call, method, slots, kForm});
}

template <Form kForm> void addForm(FunctionTable &table) {
  static constexpr auto kInForm = [](Operation variadic) {
    return static_cast<Operation>(static_cast<unsigned>(variadic) + static_cast<unsigned>(kForm));
  };
  table.add<newObject<kForm>>(kInForm(Operation::NewObject));
  const auto addFamily = [&]<typename T>() {
    constexpr Kind kKind = kKindOf<T>;
    const auto of = [](Operation first) { return forKind(kInForm(first), Kind::Object, kKind, 3); };
    table.add<callVirtual<kKind, kForm>>(of(Operation::CallObjectMethod));
    table.add<callNonvirtual<kKind, kForm>>(of(Operation::CallNonvirtualObjectMethod));
    table.add<callStatic<kKind, kForm>>(of(Operation::CallStaticObjectMethod));
  };
  addFamily.template operator()<jobject>();
  forEachPrimitive(addFamily);
  addFamily.template operator()<void>();
}

} // namespace

void addMethodFunctions(FunctionTable &table) {
  addForm<Form::Variadic>(table);
  addForm<Form::List>(table);
  addForm<Form::Array>(table);
}

} // namespace cheri::jvm
