#include "cleaners.h"

#include <mutex>
#include <unordered_map>
#include <vector>

namespace cheri::jvm {
namespace {

/// `direct` is null in a JVM whose buffers have no cleaners.
struct {
  jclass direct, cleaner, hook;
  jmethodID attachmentOf, cleanerOf, wrap;
  jfieldID action, next;
} cleaners;

struct Delegation {
  std::weak_ptr<Sandbox> sandbox;
  Pointer memory;
};

struct HeldMemory {
  std::mutex mutex;
  std::unordered_map<const void *, std::unordered_map<const BufferHold *, Delegation>> byAddress;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
HeldMemory &heldMemory = *new HeldMemory;

/// The buffer of which `buffer` is a slice, duplicate or view; or else itself.
Local<> ownerOf(JNIEnv *env, jobject buffer) {
  jobject owner = env->NewLocalRef(buffer);
  while (true) {
    Local<> view(env, owner);
    Local<> viewed(env, env->CallObjectMethod(view.get(), cleaners.attachmentOf));
    if (viewed.get() == nullptr || !env->IsInstanceOf(viewed.get(), cleaners.direct))
      return view;
    owner = viewed.release();
  }
}

/// Whether the cleaner has yet to run. If so, it will run the hook. Needs the cleaners' lock.
bool hookLocked(JNIEnv *env, jobject cleaner, void *address) {
  if (env->IsSameObject(Local<>(env, env->GetObjectField(cleaner, cleaners.next)).get(), cleaner))
    return false;
  const Local<> action(env, env->GetObjectField(cleaner, cleaners.action));
  if (!env->IsInstanceOf(action.get(), cleaners.hook)) {
    const Local<> hook(env,
                       env->CallStaticObjectMethod(cleaners.hook, cleaners.wrap, cleaner,
                                                   action.get(), reinterpret_cast<jlong>(address)));
    env->SetObjectField(cleaner, cleaners.action, hook.get());
  }
  return true;
}

bool hookCleaner(JNIEnv *env, jobject cleaner, void *address) {
  if (env->MonitorEnter(cleaners.cleaner) != JNI_OK)
    throw Thrown{};
  const struct Unlock {
    JNIEnv *env;
    ~Unlock() { env->MonitorExit(cleaners.cleaner); }
  } unlock{env};
  return hookLocked(env, cleaner, address);
}

void dropHold(const void *address, const BufferHold *hold) {
  const std::scoped_lock lock(heldMemory.mutex);
  const auto found = heldMemory.byAddress.find(address);
  found->second.erase(hold);
  if (found->second.empty())
    heldMemory.byAddress.erase(found);
}

std::vector<Delegation> delegationsOf(const void *address) {
  std::vector<Delegation> delegations;
  const std::scoped_lock lock(heldMemory.mutex);
  if (const auto found = heldMemory.byAddress.find(address); found != heldMemory.byAddress.end())
    for (const auto &[hold, delegation] : found->second)
      delegations.push_back(delegation);
  return delegations;
}

/// `CleanerHook.revoke`.
jboolean revokeBuffer(JNIEnv * /*env*/, jclass /*type*/, jlong owner) noexcept {
  const auto *address = reinterpret_cast<const void *>(owner);
  try {
    for (const Delegation &delegation : delegationsOf(address))
      if (const std::shared_ptr<Sandbox> sandbox = delegation.sandbox.lock())
        sandbox->revoke(delegation.memory);
    return delegationsOf(address).empty();
  } catch (const std::exception &) {
    return JNI_FALSE;
  }
}

} // namespace

void initializeCleaners(JNIEnv *env) {
  cleaners.hook = findPermanentClass(env, "cherijni/CleanerHook");
  cleaners.wrap = env->GetStaticMethodID(
      cleaners.hook, "wrap", "(Ljava/lang/Object;Ljava/lang/Runnable;J)Ljava/lang/Runnable;");
  propagate(env);
  const JNINativeMethod revoke{const_cast<char *>("revoke"), const_cast<char *>("(J)Z"),
                               reinterpret_cast<void *>(revokeBuffer)};
  env->RegisterNatives(cleaners.hook, &revoke, 1);
  propagate(env);

  cleaners.direct = findOptionalClass(env, "sun/nio/ch/DirectBuffer");
  if (cleaners.direct == nullptr)
    return;
  cleaners.attachmentOf =
      orNull(env, env->GetMethodID(cleaners.direct, "attachment", "()Ljava/lang/Object;"));
  // Each of these links a cleaner to itself, under its class's lock, before it runs the action.
  for (const std::string type : {"jdk/internal/ref/Cleaner", "sun/misc/Cleaner"}) {
    const std::string descriptor = 'L' + type + ';';
    cleaners.cleanerOf =
        orNull(env, env->GetMethodID(cleaners.direct, "cleaner", ("()" + descriptor).c_str()));
    if (cleaners.cleanerOf == nullptr)
      continue;
    cleaners.cleaner = findPermanentClass(env, type.c_str());
    cleaners.action =
        orNull(env, env->GetFieldID(cleaners.cleaner, "thunk", "Ljava/lang/Runnable;"));
    cleaners.next = orNull(env, env->GetFieldID(cleaners.cleaner, "next", descriptor.c_str()));
    return;
  }
}

BufferHold::BufferHold(JNIEnv *env, jobject buffer) {
  if (cleaners.direct == nullptr)
    return;
  if (cleaners.attachmentOf == nullptr || cleaners.action == nullptr || cleaners.next == nullptr)
    throw Fault(FaultKind::JniMisuse, "this JVM gives no way to tell when a direct buffer is "
                                      "freed; pass an array or a buffer over a MemorySegment");
  const Local<> owner = ownerOf(env, buffer);
  const Local<> cleaner(env, env->CallObjectMethod(owner.get(), cleaners.cleanerOf));
  if (cleaner.get() == nullptr)
    return;
  address_ = env->GetDirectBufferAddress(owner.get());
  // The hold comes first, so that a cleaner which is about to run finds it.
  {
    const std::scoped_lock lock(heldMemory.mutex);
    heldMemory.byAddress[address_][this];
  }
  try {
    if (!hookCleaner(env, cleaner.get(), address_))
      throw Fault(FaultKind::Revoked, "Java has freed the buffer's memory by running its cleaner; "
                                      "free a buffer only after its last use");
  } catch (...) {
    dropHold(address_, this);
    throw;
  }
}

BufferHold::~BufferHold() {
  if (address_ != nullptr)
    dropHold(address_, this);
}

void BufferHold::setDelegation(Sandbox &sandbox, Pointer memory) const {
  if (address_ == nullptr)
    return;
  const std::scoped_lock lock(heldMemory.mutex);
  heldMemory.byAddress[address_][this] = {sandbox.weak_from_this(), memory};
}

} // namespace cheri::jvm
