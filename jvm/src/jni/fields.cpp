// Reading and writing fields.
#include "delegation/file_descriptors.h"
#include "host/hotspot.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

/// The object or class whose field is used.
template <bool kStatic> using Holder = std::conditional_t<kStatic, NamedClass, Reference>;

template <bool kStatic>
[[gnu::always_inline]] inline auto checkField(Call &call, Holder<kStatic> &holder,
                                              const Member &field, Kind kind) {
  if (field.isStatic != kStatic)
    misuse("{} is {}static", field.name, field.isStatic ? "" : "not ");
  if (field.kind != kind)
    misuse("{} has the type {}, not {}", field.name, field.type->name, name(kind));
  if constexpr (kStatic) {
    requireInherits(call, holder.type, field);
    return field.declaring->handle;
  } else {
    holder.requireNonNull(*field.declaring, "the receiver");
    return holder.get();
  }
}

/// Whether the field's object is one that was there before the call.
template <bool kStatic> bool predatesCall(const Holder<kStatic> &holder) {
  if constexpr (kStatic)
    return true;
  else
    return holder.facts().has(Facts::kArgument);
}

template <typename T, bool kStatic> T load(Call &call, auto handle, const Member &field) {
  JNIEnv *env = call.env();
  jfieldID id = field.field;
  if constexpr (kStatic)
    return (env->*Fields<T>::kGetStatic)(handle, id);
  else if constexpr (std::is_same_v<T, jobject>)
    return env->GetObjectField(handle, id);
  else
    return readSteadily(env, handle, [=] { return (env->*Fields<T>::kGet)(handle, id); });
}

[[gnu::cold, gnu::noinline]] jint readFileNumber(Call &call, jobject file) {
  return call.inJava([&] { return delegateFileDescriptor(call.env(), call.instance(), file); });
}

/// Returns only if learning mode has allowed the store.
[[gnu::cold, gnu::noinline]] void denyStore(Call &call, const Member &field) {
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  const std::string denial = call.inJava([&] {
    const Local<jstring> text(
        env, env->CallObjectMethod(javaHalf, java.callbacks.denyStore, field.declaration));
    return text.get() != nullptr ? toUtf8(env, text.get()) : "";
  });
  if (!denial.empty())
    misuse("{}", denial);
  std::atomic_ref(field.isWritable).store(true, std::memory_order_relaxed);
}

template <typename T, bool kStatic>
[[gnu::always_inline]] inline auto getField(Call &call, Holder<kStatic> holder, FieldId id) {
  const Member &field = id.member;
  const auto handle = checkField<kStatic>(call, holder, field, kKindOf<T>);
  if constexpr (std::is_same_v<T, jint> && !kStatic)
    if (field.isFileNumber) [[unlikely]]
      return readFileNumber(call, handle);
  const T value = load<T, kStatic>(call, handle, field);
  if constexpr (std::is_same_v<T, jobject>)
    return newLocal(call, value, Facts::instanceOf(*field.type));
  else if constexpr (std::is_same_v<T, jlong>)
    return static_cast<jlong>(call.instance().renamedHandles.current(value));
  else
    return value;
}

template <typename T>
[[gnu::noinline]] T getFieldOutOfLine(Call &call, Reference holder, FieldId id) {
  return getField<T, false>(call, holder, id);
}

/// Where the receiver's type is known already, nothing is called but the JVM, and little is saved.
template <typename T>
[[gnu::always_inline]] inline T getPrimitiveField(Call &call, Reference holder, FieldId id) {
  if (holder.facts().key() != id.member.declaring->key) [[unlikely]]
    return getFieldOutOfLine<T>(call, holder.copy(), id);
  return getField<T, false>(call, holder, id);
}

template <typename T, bool kStatic>
[[gnu::always_inline]] inline void setField(Call &call, Holder<kStatic> holder, FieldId id,
                                            Pointer word) {
  const Member &field = id.member;
  const auto handle = checkField<kStatic>(call, holder, field, kKindOf<T>);
  if (!std::atomic_ref(field.isWritable).load(std::memory_order_relaxed)) [[unlikely]]
    denyStore(call, field);
  const auto store = [&](T value) {
    if constexpr (kStatic)
      (call.env()->*Fields<T>::kSetStatic)(handle, field.field, value);
    else
      (call.env()->*Fields<T>::kSet)(handle, field.field, value);
  };
  if constexpr (std::is_same_v<T, jobject>) {
    Reference value(call, word);
    value.require(*field.type, "the value");
    // JamVM puts the bits of a global reference in a static field.
    store(kStatic && java.isLax ? call.env()->NewLocalRef(value.get()) : value.get());
  } else {
    if constexpr (std::is_same_v<T, jlong>)
      call.thread().expose(word.word());
    if constexpr (std::is_same_v<T, jint> || std::is_same_v<T, jlong>)
      call.tell(word.address());
    // Java has had this from the initialiser's first run, and may have changed it since.
    if (call.isReplaying() && predatesCall<kStatic>(holder)) [[unlikely]] {
      if constexpr (std::is_same_v<T, jlong>)
        call.instance().renameHandle(load<T, kStatic>(call, handle, field), word.address());
      return;
    }
    store(fromBits<T>(word.address()));
  }
}

} // namespace

void addFieldFunctions(FunctionTable &table) {
  const auto addFamily = [&]<typename T>() {
    constexpr auto of = [](Operation first) { return forKind(first, Kind::Object, kKindOf<T>); };
    if constexpr (std::is_same_v<T, jobject>) {
      table.add<getField<T, false>>(Operation::GetObjectField);
      table.add<setField<T, false>>(Operation::SetObjectField);
    } else {
      table.addWithShortCut<getPrimitiveField<T>, of(Operation::GetObjectField)>();
      table.addWithShortCut<setField<T, false>, of(Operation::SetObjectField)>();
    }
    table.add<getField<T, true>>(of(Operation::GetStaticObjectField));
    table.add<setField<T, true>>(of(Operation::SetStaticObjectField));
  };
  addFamily.operator()<jobject>();
  forEachPrimitive(addFamily);
}

} // namespace cheri::jvm
