// Arrays: regions, elements and critical access.
#include "cheri/in_place.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

template <Kind kKind> using Array = Required<arrayOf(kKind)>;
using ObjectArray = Required<Builtin::ObjectArray>;

/// Below this size, a copy costs about as much as a pin.
constexpr size_t kSmallestPinned = 16 << 10;

/// A copy keeps no reference of its own, which would double its cost. Once the sandbox's has gone,
/// any array of the same shape passes: the sandbox could write to that one anyway.
[[gnu::noinline]] bool namesSameArray(Call &call, Pointer source, jobject array) {
  try {
    return call.env()->IsSameObject(Reference(call, source).get(), array);
  } catch (const Fault &) {
    return true;
  }
}

/// The copy that `Get<T>ArrayElements` delegates.
class DelegatedElements final : public DelegatedCopy {
public:
  DelegatedElements(Call &call, Reference &array, ArrayShape shape)
      : DelegatedCopy(call.thread(), shape.bytes()), shape_(shape), source_(array.sealed()),
        sourceThread_(&call.thread()) {
    readRegion(call.env(), array.get(), shape.kind, 0, memory());
  }

  bool isOf(Call &call, const Reference &array, ArrayShape shape) const {
    return shape == shape_ &&
           (sourceThread_ != &call.thread() || source_.address() == array.sealed().address() ||
            namesSameArray(call, source_, array.get()));
  }

private:
  ArrayShape shape_;
  Pointer source_;
  const Thread *sourceThread_;
};

void checkMode(jint mode) {
  if (mode != 0 && mode != JNI_COMMIT && mode != JNI_ABORT)
    misuse("the mode is {}; expected 0, JNI_COMMIT or JNI_ABORT", mode);
}

void checkLength(Call &call, jsize length) {
  if (length < 0)
    call.raise("java/lang/NegativeArraySizeException", std::to_string(length));
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseRange(Call &call, jsize size, jsize start,
                                                        jsize length) {
  call.raise("java/lang/ArrayIndexOutOfBoundsException",
             length < 0 ? cheri::format("Length {} is negative", length)
                        : cheri::format("Array region {}..{} out of bounds for length {}", start,
                                        int64_t{start} + length, size));
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseIndex(Call &call, jsize size, jsize index) {
  call.raise("java/lang/ArrayIndexOutOfBoundsException",
             cheri::format("Index {} out of bounds for length {}", index, size));
}

/// The JVM would check too, but it allocates the exception even while arrays are pinned.
void checkRange(Call &call, jsize size, jsize start, jsize length) {
  if (length < 0 || start < 0 || start > size - length)
    refuseRange(call, size, start, length);
}

void checkIndex(Call &call, jsize size, jsize index) {
  if (index < 0 || index >= size)
    refuseIndex(call, size, index);
}

/// As `readRegion`, for a range that has just been checked against the array's length.
[[gnu::always_inline]] inline void readChecked(JNIEnv *env, jobject array, Kind kind, jsize start,
                                               std::span<std::byte> into) {
  if (!hotSpot.readWords(env, array, sizeOf(kind) * start, into))
    readRegion(env, array, kind, start, into);
}

jsize getArrayLength(Call & /*call*/, Reference array) {
  array.elementKind();
  return array.arrayLength();
}

/// `Array.newInstance`, unlike the JVM's own function, does not initialise the class.
Pointer newObjectArray(Call &call, jsize length, NamedClass element, Reference initial) {
  JNIEnv *env = call.env();
  const Type &type = element.type;
  if (type.kind != Kind::Object)
    misuse("{} is a primitive type", type.name);
  initial.require(type, "the initial element");
  checkLength(call, length);
  Local<jobjectArray> array = call.inJava([&] {
    Local<jobjectArray> made(
        env, env->CallStaticObjectMethod(java.array, java.newArray, type.handle, length));
    for (jsize i = 0; i < length && !initial.isNull(); ++i) {
      env->SetObjectArrayElement(made.get(), i, initial.get());
      propagate(env);
    }
    return made;
  });
  return newLocal(call, std::move(array),
                  Facts::instanceOf(builtin(Builtin::ObjectArray)).withLength(length));
}

Pointer getObjectElement(Call &call, ObjectArray array, jsize index) {
  checkIndex(call, array.arrayLength(), index);
  JNIEnv *env = call.env();
  return newLocal(call, Local<>(env, env->GetObjectArrayElement(array.get<jobjectArray>(), index)));
}

/// The JVM throws `ArrayStoreException` for a value of the wrong type.
void setObjectElement(Call &call, ObjectArray array, jsize index, Reference value) {
  checkIndex(call, array.arrayLength(), index);
  JNIEnv *env = call.env();
  call.inJava([&] {
    if (java.isLax) [[unlikely]]
      storeChecked(env, array.get<jobjectArray>(), index, value.get());
    else
      env->SetObjectArrayElement(array.get<jobjectArray>(), index, value.get());
  });
  propagate(env);
}

template <typename T> Pointer newArray(Call &call, jsize length) {
  checkLength(call, length);
  JNIEnv *env = call.env();
  return newLocal(call, call.inJava([&] { return Local<>(env, (env->*Arrays<T>::kNew)(length)); }),
                  Facts::instanceOf(builtin(arrayOf(kKindOf<T>))).withLength(length));
}

template <Kind kKind>
void getRegion(Call &call, Array<kKind> array, jsize start, jsize length, Pointer into) {
  checkRange(call, array.arrayLength(), start, length);
  readChecked(call.env(), array.get(), kKind, start,
              call.thread().writable(into, sizeOf(kKind) * length));
}

template <Kind kKind>
void setRegion(Call &call, Array<kKind> array, jsize start, jsize length, Pointer from) {
  checkRange(call, array.arrayLength(), start, length);
  writeRegion(call.env(), call.thread(), array.get(), kKind, start,
              call.thread().readable(from, sizeOf(kKind) * length));
}

[[gnu::always_inline]] inline Pointer getCritical(Call &call, Reference array, Pointer isCopy) {
  const Kind kind = array.elementKind();
  if (kind == Kind::Object)
    array.refuse("an array of primitives", "the argument");
  const Pin &pin = call.pins().acquire(array, {kind, array.arrayLength()});
  // Even a stand-in keeps its stores under `JNI_ABORT`.
  reportCopy(call, isCopy, false);
  return pin.capability;
}

[[gnu::cold, gnu::noinline]] void reportMismatch(Call &call, Pins::Match match) {
  if (match == Pins::Match::None)
    misuse("this call does not hold the array; it may have been released already");
  if (call.loaded().warnedOfRelease.exchange(true))
    return;
  JNIEnv *env = call.env();
  jobject javaHalf = call.javaHalf();
  call.inJava([&] {
    constexpr std::string_view kWarning =
        "a critical array was released with a pointer that its Get function did not return";
    env->CallVoidMethod(javaHalf, java.callbacks.warn, newString(env, kWarning).get());
    env->ExceptionClear();
  });
}

[[gnu::always_inline]] inline void releasePin(Call &call, const Reference &array, Pointer elements,
                                              jint mode) {
  if (const auto match = call.pins().release(array.get(), elements, mode);
      match != Pins::Match::Exact)
    reportMismatch(call, match);
}

[[gnu::always_inline]] inline void releaseCritical(Call &call, Object array, Pointer elements,
                                                   jint mode) {
  checkMode(mode);
  releasePin(call, array, elements, mode);
}

bool pinsElements(const Call &call) {
  return call.instance().policy().arrays == policy::Arrays::Pin;
}

/// Only where a pin holds up no collection, since on HotSpot elements never do.
bool suitsPin(const Call &call, ArrayShape shape) {
  return java.pinning == Pinning::SingleObject && !call.instance().copiesArrays &&
         shape.bytes() >= kSmallestPinned && shape.kind != Kind::Boolean;
}

[[gnu::noinline]] Pointer getElements(Call &call, Reference array, Kind kind, Pointer isCopy,
                                      bool mayBeInPlace) {
  if (pinsElements(call))
    return getCritical(call, array, isCopy);
  const ArrayShape shape{kind, array.arrayLength()};
  if (mayBeInPlace && suitsPin(call, shape)) {
    if (const Pointer elements = call.pins().acquireElements(array, shape); !elements.isNull()) {
      reportCopy(call, isCopy, false);
      return elements;
    }
  }
  call.instance().pressure.relieve(call.thread());
  auto delegation = std::make_unique<DelegatedElements>(call, array, shape);
  reportCopy(call, isCopy, shape.length != 0);
  const std::span memory = delegation->memory();
  return call.thread().delegateShared(memory, Access::ReadWrite, "Java array",
                                      std::move(delegation));
}

[[gnu::noinline]] void releaseElements(Call &call, Reference array, Kind kind, Pointer elements,
                                       jint mode) {
  if (elements.isNull() && mode == JNI_ABORT)
    return;
  if (pinsElements(call) || call.pins().holdsElements(elements))
    return releasePin(call, array, elements, mode);

  const auto *delegation = dynamic_cast<DelegatedElements *>(call.thread().delegationOf(elements));
  if (delegation == nullptr ||
      reinterpret_cast<uintptr_t>(delegation->memory().data()) != elements.address())
    misuse("the pointer was released already, or is not what the matching Get function returned");
  if (!delegation->isOf(call, array, {kind, array.arrayLength()}))
    misuse("the elements are those of another array");
  if (mode != JNI_ABORT) {
    call.pins().displaceElements(array.get());
    writeRegion(call.env(), call.thread(), array.get(), kind, 0, delegation->memory());
  }
  if (mode != JNI_COMMIT && !call.thread().revokeShared(elements))
    misuse("another thread has released the elements");
}

template <Kind kKind>
[[gnu::always_inline]] inline Pointer getElementsOf(Call &call, Array<kKind> array,
                                                    Pointer isCopy) {
  const bool mayBeInPlace = (isCopy.address() & abi::kMayBeInPlace) != 0;
  if (!mayBeInPlace)
    return getElements(call, array.copy(), kKind, isCopy, false);
  // The same proof says that the elements do not outlast the call.
  isCopy = isCopy + -abi::kMayBeInPlace;
  const ArrayShape shape{kKind, array.arrayLength()};
  const bool isSmall = shape.length != 0 && shape.bytes() <= SmallCopies::kLargest;
  SmallCopies::Copy *copy =
      isSmall && !pinsElements(call) ? call.stack().smallCopies.take(call.smallCopies) : nullptr;
  if (copy == nullptr)
    return getElements(call, array.copy(), kKind, isCopy, true);
  copy->source = array.sealed();
  copy->shape = shape;
  const std::span bytes(copy->memory, shape.bytes());
  readChecked(call.env(), array.get(), kKind, 0, bytes);
  reportCopy(call, isCopy, true);
  return copy->capability = call.thread().delegatePrivate(bytes, Access::ReadWrite, "Java array");
}

template <Kind kKind>
[[gnu::always_inline]] inline void releaseElementsOf(Call &call, Array<kKind> array,
                                                     Pointer elements, jint mode) {
  checkMode(mode);
  SmallCopies &copies = call.stack().smallCopies;
  const SmallCopies::Copy *copy = copies.find(call.smallCopies, elements);
  if (copy == nullptr)
    return releaseElements(call, array.copy(), kKind, elements, mode);
  // The very reference that was given has the same length still.
  if (copy->shape.kind != kKind || (copy->source.address() != array.sealed().address() &&
                                    (copy->shape.length != array.arrayLength() ||
                                     !namesSameArray(call, copy->source, array.get()))))
    misuse("the elements are those of another array");
  if (mode != JNI_ABORT)
    writeRegion(call.env(), call.thread(), array.get(), kKind, 0,
                {copy->memory, sizeOf(kKind) * copy->shape.length});
  if (mode != JNI_COMMIT) {
    call.thread().revokePrivate(elements);
    copies.giveBack(call.smallCopies, copy->place);
  }
}

} // namespace

void addArrayFunctions(FunctionTable &table) {
  table.addWithShortCut<getArrayLength, Operation::GetArrayLength>();
  table.add<newObjectArray>(Operation::NewObjectArray);
  table.add<getObjectElement>(Operation::GetObjectArrayElement);
  table.add<setObjectElement>(Operation::SetObjectArrayElement);
  table.addWithShortCut<getCritical, Operation::GetPrimitiveArrayCritical>();
  table.addWithShortCut<releaseCritical, Operation::ReleasePrimitiveArrayCritical>();
  forEachPrimitive([&]<typename T>() {
    constexpr Kind kKind = kKindOf<T>;
    constexpr auto of = [](Operation first) { return forKind(first, Kind::Boolean, kKind); };
    table.add<newArray<T>>(of(Operation::NewBooleanArray));
    table.addWithShortCut<getRegion<kKind>, of(Operation::GetBooleanArrayRegion)>();
    table.addWithShortCut<setRegion<kKind>, of(Operation::SetBooleanArrayRegion)>();
    table.addWithShortCut<getElementsOf<kKind>, of(Operation::GetBooleanArrayElements)>();
    table.addWithShortCut<releaseElementsOf<kKind>, of(Operation::ReleaseBooleanArrayElements)>();
  });
}

} // namespace cheri::jvm
