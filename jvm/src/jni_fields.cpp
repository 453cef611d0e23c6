// Reading and writing fields.
#include "functions.h"

namespace cheri::jvm {
namespace {

/// The object or class whose field is used.
template <bool kStatic> using Holder = std::conditional_t<kStatic, Class, Reference>;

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

template <typename T, bool kStatic> auto getField(Call &call, Holder<kStatic> holder, FieldId id) {
  const Member &field = id.member;
  const auto handle = checkField<kStatic>(call, holder, field, kKindOf<T>);
  T value;
  if constexpr (kStatic)
    value = (call.env()->*Fields<T>::kGetStatic)(handle, field.field);
  else
    value = (call.env()->*Fields<T>::kGet)(handle, field.field);
  if constexpr (std::is_same_v<T, jobject>)
    return call.newLocal(value, Facts::instanceOf(*field.type));
  else
    return value;
}

template <typename T, bool kStatic>
void setField(Call &call, Holder<kStatic> holder, FieldId id, Pointer word) {
  const Member &field = id.member;
  const auto handle = checkField<kStatic>(call, holder, field, kKindOf<T>);
  if (field.isFinal)
    misuse("{} is final", field.name);
  const auto store = [&](T value) {
    if constexpr (kStatic)
      (call.env()->*Fields<T>::kSetStatic)(handle, field.field, value);
    else
      (call.env()->*Fields<T>::kSet)(handle, field.field, value);
  };
  if constexpr (std::is_same_v<T, jobject>) {
    Reference value(call, word);
    value.require(*field.type, "the value");
    store(value.get());
  } else {
    if constexpr (std::is_same_v<T, jlong>)
      call.thread().expose(word.word());
    store(fromBits<T>(word.address()));
  }
}

} // namespace

void addFieldFunctions(FunctionTable &table) {
  const auto addFamily = [&]<typename T>() {
    const auto of = [](Operation first) { return forKind(first, Kind::Object, kKindOf<T>); };
    table.add<getField<T, false>>(of(Operation::GetObjectField));
    table.add<setField<T, false>>(of(Operation::SetObjectField));
    table.add<getField<T, true>>(of(Operation::GetStaticObjectField));
    table.add<setField<T, true>>(of(Operation::SetStaticObjectField));
  };
  addFamily.operator()<jobject>();
  forEachPrimitive(addFamily);
}

} // namespace cheri::jvm
