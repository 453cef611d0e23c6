// Calling methods and constructors.
#include <array>
#include <memory>
#include <vector>

#include "delegation/cleaners.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

/// How the arguments come, in the order of each triple in the JNI's table. All are 8-byte words.
enum class Form : uint8_t { Variadic, List, Array };
enum class Dispatch : uint8_t { Virtual, Nonvirtual, Static, New };

/// A call's arguments, copied and then checked against the method's signature.
class Arguments {
public:
  [[gnu::always_inline]] Arguments(Call &call, const Member &method, Pointer words, Form form) {
    const size_t count = method.parameters.size();
    if (form != Form::Array) {
      // The owner of a va_list may have put more in it than is meant for this method.
      const uint64_t given = call.thread().remaining(words) / sizeof(jvalue);
      if (given < count || (given > count && form == Form::Variadic))
        misuse("{} takes {} arguments, but was given {}", method.name, size_t{count},
               uint64_t{given});
    }
    if (count != 0)
      copy(call, method, words, form);
  }
  Arguments(const Arguments &) = delete;
  Arguments &operator=(const Arguments &) = delete;

  [[nodiscard]] const jvalue *data() const { return values_; }

private:
  [[gnu::noinline]] void copy(Call &call, const Member &method, Pointer words, Form form) {
    const size_t count = method.parameters.size();
    if (count > few_.size()) [[unlikely]] {
      many_ = std::make_unique_for_overwrite<jvalue[]>(count);
      values_ = many_.get();
    }
    for (size_t i = 0; i < count; ++i) {
      const Pointer place = words + i * sizeof(jvalue);
      const Type &type = *method.parameters[i];
      values_[i] = type.kind == Kind::Object ? reference(call, place, method, i)
                                             : primitive(call, place, method, i, form);
    }
  }

  static std::string role(const Member &method, size_t index) {
    return cheri::format("argument {} of {}", index + 1, method.name);
  }

  [[gnu::noinline]] static jvalue reference(Call &call, Pointer place, const Member &method,
                                            size_t index) {
    Reference value(call, call.thread().loadCapability(place));
    const Type &type = *method.parameters[index];
    if (!value.isNull() && !value.is(type))
      value.refuse(type.name, role(method, index));
    return {.l = value.get()};
  }

  static jvalue primitive(Call &call, Pointer place, const Member &method, size_t index,
                          Form form) {
    const Kind kind = method.parameters[index]->kind;
    const Pointer word = call.thread().loadCapability(place);
    uint64_t bits = word.address();
    call.tell(bits);
    if (kind == Kind::Long)
      call.thread().expose(word.word());
    else if (form != Form::Array && bits > UINT32_MAX && isLocalReference(call, word))
      misuse("{} is a reference; expected {}", role(method, index), name(kind));
    if (kind == Kind::Float && form != Form::Array)
      bits = toBits(static_cast<jfloat>(fromBits<jdouble>(bits)));
    return {.j = static_cast<jlong>(normalize(kind, bits))};
  }

  [[gnu::noinline]] static bool isLocalReference(Call &call, Pointer word) {
    return call.thread().unsealPrivate(word, kReference) != nullptr;
  }

  std::array<jvalue, 8> few_;
  jvalue *values_ = few_.data();
  std::unique_ptr<jvalue[]> many_;
};

[[gnu::always_inline]] inline void checkMethod(const Member &method, bool isStatic, Kind result) {
  if (method.isStatic != isStatic)
    misuse("{} is {}static", method.name, method.isStatic ? "" : "not ");
  if (method.kind != result)
    misuse("{} returns {}, not {}", method.name,
           method.type == nullptr ? "void" : method.type->name, name(result));
}

/// Returns the bits of a primitive, or a local handle.
template <typename T>
[[gnu::always_inline]] inline uint64_t invokeHost(JNIEnv *env, Dispatch dispatch, jobject receiver,
                                                  const Member &method, const jvalue *values) {
  const auto invoke = [&]() -> T {
    if (dispatch == Dispatch::Virtual)
      return (env->*Methods<T>::kCall)(receiver, method.method, values);
    jclass type = method.declaring->handle;
    if (dispatch == Dispatch::Nonvirtual)
      return (env->*Methods<T>::kCallNonvirtual)(receiver, type, method.method, values);
    if constexpr (std::is_same_v<T, jobject>)
      if (dispatch == Dispatch::New)
        return env->NewObjectA(type, method.method, values);
    return (env->*Methods<T>::kCallStatic)(type, method.method, values);
  };
  if constexpr (std::is_void_v<T>) {
    invoke();
    return 0;
  } else if constexpr (std::is_same_v<T, jobject>) {
    return reinterpret_cast<uintptr_t>(invoke());
  } else {
    return toBits(invoke());
  }
}

/// Faults if Java has freed a buffer among the receiver and the arguments, and keeps it from
/// freeing one during the call.
template <typename T>
[[gnu::noinline]] uint64_t invokeHoldingBuffers(JNIEnv *env, Dispatch dispatch, jobject receiver,
                                                const Member &method, const jvalue *values) {
  std::vector<std::unique_ptr<BufferHold>> holds;
  const auto hold = [&](jobject object) {
    if (std::unique_ptr<BufferHold> held = holdIfBuffer(env, object))
      holds.push_back(std::move(held));
  };
  hold(receiver);
  for (size_t i = 0; i < method.parameters.size(); ++i)
    if (method.parameters[i]->kind == Kind::Object)
      hold(values[i].l);
  return invokeHost<T>(env, dispatch, receiver, method, values);
}

// These have Java's half refuse a call that would land where the sandbox may not go.

[[gnu::noinline]] void checkLocalReceiver(Call &call, jobject receiver, Pointer sealed,
                                          const Member &method) {
  // A local reference's address never repeats.
  if (call.hasAccepted(method, sealed))
    return;
  call.loaded().catalog().checkReceiver(call.env(), call.loaded().javaHalf(), method, receiver);
  call.noteAccepted(method, sealed);
}

[[gnu::noinline]] void checkGlobalReceiver(Call &call, jobject receiver, const Member &method) {
  std::atomic<const Member *> &acceptedFor = targetOf(call, receiver).acceptedFor;
  if (acceptedFor.load(std::memory_order_relaxed) == &method)
    return;
  call.loaded().catalog().checkReceiver(call.env(), call.loaded().javaHalf(), method, receiver);
  acceptedFor.store(&method, std::memory_order_relaxed);
}

[[gnu::noinline]] void checkNonvirtual(Call &call, jobject receiver, const Member &method) {
  JNIEnv *env = call.env();
  env->CallVoidMethod(call.loaded().javaHalf(), java.callbacks.checkNonvirtual, receiver,
                      method.declaration);
  propagate(env);
}

[[gnu::always_inline]] inline void checkTarget(Call &call, Dispatch dispatch,
                                               const Reference &receiver, const Member &method) {
  if (dispatch == Dispatch::Nonvirtual) {
    if (method.role == Member::Role::Method)
      checkNonvirtual(call, receiver.get(), method);
  } else if (method.isOverridable) {
    if (receiver.isTransient())
      checkGlobalReceiver(call, receiver.get(), method);
    else
      checkLocalReceiver(call, receiver.get(), receiver.sealed(), method);
  }
}

template <typename T>
[[gnu::always_inline]] inline Pointer invoke(Call &call, Dispatch dispatch,
                                             const Reference *receiver, const Member &method,
                                             const Arguments &arguments) {
  JNIEnv *env = call.env();
  if (java.isLax) [[unlikely]]
    requireJavaStack(env);
  const uint64_t bits = call.inJava([&] {
    if (receiver != nullptr)
      checkTarget(call, dispatch, *receiver, method);
    jobject object = receiver != nullptr ? receiver->get() : nullptr;
    if (method.mayUseBuffers) [[unlikely]]
      return invokeHoldingBuffers<T>(env, dispatch, object, method, arguments.data());
    return invokeHost<T>(env, dispatch, object, method, arguments.data());
  });
  if (env->ExceptionCheck()) [[unlikely]] {
    call.takeException();
    return {};
  }
  if constexpr (!std::is_same_v<T, jobject>)
    return Pointer(integer(bits));
  const Type &type = dispatch == Dispatch::New ? *method.declaring : *method.type;
  return newLocal(call, reinterpret_cast<jobject>(bits), Facts::instanceOf(type));
}

template <typename T>
[[gnu::always_inline]] inline Pointer callInstance(Call &call, Dispatch dispatch,
                                                   Reference &receiver, const Member &method,
                                                   Pointer words, Form form) {
  checkMethod(method, false, kKindOf<T>);
  receiver.requireNonNull(*method.declaring, "the receiver");
  const Arguments arguments(call, method, words, form);
  if (method.role == Member::Role::Constructor) [[unlikely]] {
    receiver.beginConstruction(*method.declaring);
    dispatch = Dispatch::Nonvirtual;
  }
  return invoke<T>(call, dispatch, &receiver, method, arguments);
}

template <typename T, Form kForm>
[[gnu::always_inline]] inline Pointer callVirtual(Call &call, Reference receiver, MethodId id,
                                                  Pointer words) {
  return callInstance<T>(call, Dispatch::Virtual, receiver, id.member, words, kForm);
}

template <typename T>
[[gnu::noinline]] Pointer callExactly(Call &call, Reference receiver, const Type &type,
                                      const Member &method, Pointer words, Form form) {
  requireInherits(call, type, method);
  receiver.requireNonNull(type, "the receiver");
  return callInstance<T>(call, Dispatch::Nonvirtual, receiver, method, words, form);
}

template <typename T, Form kForm>
Pointer callNonvirtual(Call &call, Reference receiver, NamedClass named, MethodId id,
                       Pointer words) {
  return callExactly<T>(call, receiver, named.type, id.member, words, kForm);
}

template <typename T>
[[gnu::noinline]] Pointer callClass(Call &call, const Type &type, const Member &method,
                                    Pointer words, Form form) {
  checkMethod(method, true, kKindOf<T>);
  requireInherits(call, type, method);
  return invoke<T>(call, Dispatch::Static, nullptr, method, {call, method, words, form});
}

template <typename T, Form kForm>
Pointer callStatic(Call &call, NamedClass named, MethodId id, Pointer words) {
  return callClass<T>(call, named.type, id.member, words, kForm);
}

template <Form kForm> Pointer newObject(Call &call, NamedClass named, MethodId id, Pointer words) {
  const Member &method = id.member;
  if (method.role != Member::Role::Constructor || method.declaring != &named.type)
    misuse("{} is not a constructor of {}", method.name, named.type.name);
  return invoke<jobject>(call, Dispatch::New, nullptr, method, {call, method, words, kForm});
}

template <Form kForm> void addForm(FunctionTable &table) {
  static constexpr auto kInForm = [](Operation variadic) {
    return static_cast<Operation>(static_cast<unsigned>(variadic) + static_cast<unsigned>(kForm));
  };
  table.add<newObject<kForm>>(kInForm(Operation::NewObject));
  const auto addFamily = [&]<typename T>() {
    const auto of = [](Operation first) {
      return forKind(kInForm(first), Kind::Object, kKindOf<T>, 3);
    };
    table.add<callVirtual<T, kForm>>(of(Operation::CallObjectMethod));
    table.add<callNonvirtual<T, kForm>>(of(Operation::CallNonvirtualObjectMethod));
    table.add<callStatic<T, kForm>>(of(Operation::CallStaticObjectMethod));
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
