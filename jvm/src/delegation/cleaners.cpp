#include "delegation/cleaners.h"

#include <array>

#include "host/hotspot.h"
#include "host/lax_jvm.h"

namespace cheri::jvm {
namespace {

/// `direct` is null in a JVM whose buffers have no cleaners.
struct {
  jclass direct, cleaner, hook, unsafeMemory;
  jmethodID attachmentOf, cleanerOf, wrap, claim, create;
  jfieldID action, next, attachment, cleanerField;
} cleaners;

/// Runs a `CleanerHook` when it is destroyed.
class LateAction {
public:
  LateAction(JNIEnv *env, jobject action)
      : action_(Global::strong(env, action)), run_(env->GetMethodID(cleaners.hook, "run", "()V")) {}
  LateAction(const LateAction &) = delete;
  LateAction &operator=(const LateAction &) = delete;
  ~LateAction() {
    if (const ScopedEnv env; env.get() != nullptr && !env.get()->ExceptionCheck()) {
      env.get()->CallVoidMethod(action_.get(), run_);
      env.get()->ExceptionClear();
    }
  }

private:
  Global action_;
  jmethodID run_;
};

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

bool hasRun(JNIEnv *env, jobject cleaner) {
  return env->IsSameObject(Local<>(env, env->GetObjectField(cleaner, cleaners.next)).get(),
                           cleaner);
}

/// Whether the cleaner has yet to run. If so, it will run the hook. Needs the cleaners' lock.
bool hookLocked(JNIEnv *env, jobject cleaner, void *address) {
  if (hasRun(env, cleaner))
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

/// A view that is made afterwards takes over the mark, and an earlier one has the marked owner.
void refuseIfMarked(JNIEnv *env, jobject owner) {
  const Local<> attachment(env, env->CallObjectMethod(owner, cleaners.attachmentOf));
  if (env->IsSameObject(attachment.get(), cleaners.unsafeMemory))
    refuseFreedBuffer();
}

std::unique_ptr<BufferHold> holdWithoutCleaner(JNIEnv *env, jobject owner,
                                               std::span<std::byte> memory) {
  std::unique_ptr<BufferHold> hold = BufferHold::within(memory);
  const Local<jlongArray> block(
      env, env->CallStaticObjectMethod(cleaners.unsafeMemory, cleaners.claim,
                                       reinterpret_cast<jlong>(memory.data())));
  if (hold == nullptr && block.get() != nullptr) {
    std::array<jlong, 2> extent{};
    env->GetLongArrayRegion(block.get(), 0, extent.size(), extent.data());
    hold =
        BufferHold::ofBlock(std::span(reinterpret_cast<const std::byte *>(extent[0]), extent[1]));
  }
  // A free marks the buffers before it looks for holds.
  refuseIfMarked(env, owner);
  return hold;
}

} // namespace

void initializeCleaners(JNIEnv *env) {
  cleaners.hook = findPermanentClass(env, "cherijni/CleanerHook");
  cleaners.wrap = env->GetStaticMethodID(
      cleaners.hook, "wrap", "(Ljava/lang/Object;Ljava/lang/Runnable;J)Ljava/lang/Runnable;");
  propagate(env);
  cleaners.unsafeMemory = findPermanentClass(env, "cherijni/UnsafeMemory");
  cleaners.claim = env->GetStaticMethodID(cleaners.unsafeMemory, "claim", "(J)[J");
  propagate(env);

  cleaners.direct = findOptionalClass(env, "sun/nio/ch/DirectBuffer");
  if (cleaners.direct == nullptr)
    return;
  cleaners.attachmentOf =
      orNull(env, env->GetMethodID(cleaners.direct, "attachment", "()Ljava/lang/Object;"));
  jclass bytes = findOptionalClass(env, "java/nio/DirectByteBuffer");
  if (bytes != nullptr)
    cleaners.attachment = orNull(env, env->GetFieldID(bytes, "att", "Ljava/lang/Object;"));
  // Each of these links a cleaner to itself, under its class's lock, before it runs the action.
  for (const std::string type : {"jdk/internal/ref/Cleaner", "sun/misc/Cleaner"}) {
    const std::string signature = 'L' + type + ';';
    cleaners.cleanerOf =
        orNull(env, env->GetMethodID(cleaners.direct, "cleaner", ("()" + signature).c_str()));
    if (cleaners.cleanerOf == nullptr)
      continue;
    cleaners.cleaner = findPermanentClass(env, type.c_str());
    cleaners.action =
        orNull(env, env->GetFieldID(cleaners.cleaner, "thunk", "Ljava/lang/Runnable;"));
    cleaners.next = orNull(env, env->GetFieldID(cleaners.cleaner, "next", signature.c_str()));
    const std::string creation = "(Ljava/lang/Object;Ljava/lang/Runnable;)" + signature;
    cleaners.create =
        orNull(env, env->GetStaticMethodID(cleaners.cleaner, "create", creation.c_str()));
    if (bytes != nullptr && cleaners.create != nullptr)
      cleaners.cleanerField = orNull(env, env->GetFieldID(bytes, "cleaner", signature.c_str()));
    return;
  }
}

std::unique_ptr<BufferHold> holdBuffer(JNIEnv *env, jobject buffer, std::span<std::byte> memory) {
  if (cleaners.direct == nullptr)
    return nullptr;
  if (cleaners.attachmentOf == nullptr || cleaners.action == nullptr || cleaners.next == nullptr)
    throw Fault(FaultKind::JniMisuse, "this JVM gives no way to tell when a direct buffer is "
                                      "freed; pass an array or a buffer over a MemorySegment");
  const Local<> owner = ownerOf(env, buffer);
  const Local<> cleaner(env, env->CallObjectMethod(owner.get(), cleaners.cleanerOf));
  if (cleaner.get() == nullptr)
    return holdWithoutCleaner(env, owner.get(), memory);
  if (hasRun(env, cleaner.get()))
    refuseFreedBuffer();
  // The hold comes first, so that a cleaner which is about to run finds it.
  std::unique_ptr<BufferHold> hold = BufferHold::ofOwner(env, owner.get());
  if (!hookCleaner(env, cleaner.get(), directAddressOf(env, owner.get())))
    refuseFreedBuffer();
  return hold;
}

std::unique_ptr<BufferHold> holdIfBuffer(JNIEnv *env, jobject object) {
  if (object == nullptr || cleaners.direct == nullptr ||
      !env->IsInstanceOf(object, cleaners.direct))
    return nullptr;
  auto *start = static_cast<std::byte *>(directAddressOf(env, object));
  // Its first byte is enough to tell whose memory it is.
  return directCapacityOf(env, object) > 0 ? holdBuffer(env, object, {start, 1}) : nullptr;
}

void addCleaner(JNIEnv *env, jobject buffer, jobject action) {
  if (cleaners.cleanerField == nullptr || java.isLax) {
    keepWhileReachable(env, lifetimeOf(env, buffer).get(),
                       std::make_shared<LateAction>(env, action));
    return;
  }
  const Local<> cleaner(
      env, env->CallStaticObjectMethod(cleaners.cleaner, cleaners.create, buffer, action));
  env->SetObjectField(buffer, cleaners.cleanerField, cleaner.get());
}

void markFreed(JNIEnv *env, jobject buffer) {
  if (cleaners.attachment == nullptr)
    return;
  // One whose cleaner has run is refused already, and `invokeCleaner` would take it for a slice.
  if (cleaners.cleanerField != nullptr && cleaners.next != nullptr)
    if (const Local<> cleaner(env, env->GetObjectField(buffer, cleaners.cleanerField));
        cleaner.get() != nullptr && hasRun(env, cleaner.get()))
      return;
  env->SetObjectField(buffer, cleaners.attachment, cleaners.unsafeMemory);
}

} // namespace cheri::jvm
