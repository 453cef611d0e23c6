// Local, global and weak references, and local frames.
#include "jni/functions.h"
#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

void requireGlobalRoom(Instance &instance, Thread &thread) {
  instance.pressure.relieve(thread);
  const uint32_t quota = referenceQuota(instance);
  if (instance.globalReferences < quota)
    return;
  instance.pressure.sweep(thread);
  if (instance.globalReferences >= quota)
    exceedReferences(instance, Counted::GlobalReferences);
}

template <bool kWeak> Pointer newGlobal(Call &call, Reference object) {
  if (object.isNull())
    return {};
  JNIEnv *env = call.env();
  Instance &instance = call.instance();
  requireGlobalRoom(instance, call.thread());
  // An Object sandbox must not keep its own object alive, or neither would ever go.
  const bool isKept = !kWeak && !instance.isUnloading &&
                      !(instance.owner && env->IsSameObject(instance.owner.get(), object.get()));
  const auto keep = [&] {
    Anchor &anchor = call.loaded().anchor();
    if (!isKept)
      return Anchor::Kept(Global::weak(env, object.get()));
    if (anchor.isPermanent())
      return anchor.keep(env, object.get());
    return call.inJava([&] { return anchor.keep(env, object.get()); });
  };
  Anchor::Kept handle = keep();
  if (handle.get() == nullptr)
    throw Exhausted("the JVM has no room for another global reference");
  return call.thread().sealShared(
      kReference, std::make_unique<SealedGlobal>(instance, std::move(handle),
                                                 object.facts().ofObject(), kWeak, isKept));
}

jobjectRefType typeOfLive(Call &call, Pointer reference) {
  if (call.thread().unsealPrivate(reference, kReference) != nullptr)
    return JNILocalRefType;
  return static_cast<SealedGlobal &>(call.thread().unsealShared(reference, kReference)).isWeak
             ? JNIWeakGlobalRefType
             : JNIGlobalRefType;
}

template <jobjectRefType kType> void deleteReference(Call &call, Pointer reference) {
  static constexpr std::array kTypeNames{"", "local", "global", "weak global"};
  if (reference.isNull())
    return;
  if (const jobjectRefType type = typeOfLive(call, reference); type != kType)
    misuse("the argument is a {} reference, not a {} one", kTypeNames[type], kTypeNames[kType]);
  if constexpr (kType == JNILocalRefType) {
    const Reference local(call, reference);
    deleteLocal(call, reference, local.get(), local.facts());
  } else if (!call.thread().revokeShared(reference)) {
    throw Fault(FaultKind::Revoked, "another thread has deleted the reference");
  }
}

jint getObjectRefType(Call &call, Pointer reference) {
  try {
    return reference.isNull() ? JNIInvalidRefType : typeOfLive(call, reference);
  } catch (const Fault &) {
    return JNIInvalidRefType;
  }
}

Pointer newLocalRef(Call &call, Reference object) {
  return newLocal(call, call.env()->NewLocalRef(object.get()), object.facts().ofObject());
}

jboolean isSameObject(Call &call, Reference first, Reference second) {
  return call.env()->IsSameObject(first.get(), second.get());
}

Status ensureLocalCapacity(Call &call, jint capacity) {
  if (capacity < 0)
    return {JNI_ERR};
  requireLocalRoom(call, capacity);
  return {};
}

Status pushLocalFrame(Call &call, jint capacity) {
  const Status status = ensureLocalCapacity(call, capacity);
  if (status.code == JNI_OK)
    pushFrame(call);
  return status;
}

Pointer popLocalFrame(Call &call, Pointer sealed) {
  const Reference result(call, sealed);
  jobject handle = call.env()->NewLocalRef(result.get());
  return newLocal(call, popFrame(call, handle), result.facts().ofObject());
}

} // namespace

void addReferenceFunctions(FunctionTable &table) {
  table.add<newLocalRef>(Operation::NewLocalRef);
  table.add<newGlobal<false>>(Operation::NewGlobalRef);
  table.add<newGlobal<true>>(Operation::NewWeakGlobalRef);
  table.add<deleteReference<JNILocalRefType>>(Operation::DeleteLocalRef);
  table.add<deleteReference<JNIGlobalRefType>>(Operation::DeleteGlobalRef);
  table.add<deleteReference<JNIWeakGlobalRefType>>(Operation::DeleteWeakGlobalRef);
  table.add<getObjectRefType>(Operation::GetObjectRefType);
  table.add<isSameObject>(Operation::IsSameObject);
  table.add<ensureLocalCapacity>(Operation::EnsureLocalCapacity);
  table.add<pushLocalFrame>(Operation::PushLocalFrame);
  table.add<popLocalFrame>(Operation::PopLocalFrame);
}

} // namespace cheri::jvm
