#include "entry/native_memory.h"

#include <array>
#include <cstring>

#include "delegation/call_stack.h"
#include "delegation/cleaners.h"
#include "entry/bindings.h"
#include "host/direct_memory.h"
#include "host/hotspot.h"
#include "host/natives.h"
#include "host/pages.h"

namespace cheri::jvm {
namespace {

std::byte *bytesAt(jlong address) { return reinterpret_cast<std::byte *>(address); }

OffHeapArena &arenaAt(jlong handle) { return *reinterpret_cast<OffHeapArena *>(handle); }

LoadedClass &classAt(jlong handle) { return reinterpret_cast<Bindings *>(handle)->loaded(); }

jint releaseMemory(JNIEnv *env, jlong address, jboolean byHand) {
  try {
    return static_cast<jint>(releaseBuffer(env, bytesAt(address), byHand != 0));
  } catch (const std::exception &) {
    // The JVM ends if a cleaner throws.
    return static_cast<jint>(Release::Wait);
  }
}

void closeBlock(JNIEnv * /*env*/, jlong address) {
  if (const std::shared_ptr<OffHeapArena> arena = OffHeapArena::at(address))
    arena->close(address);
}

jboolean describeAction(JNIEnv *env, jobject action, jlongArray into) {
  const std::optional<std::array<jlong, 3>> allocation = allocationOf(env, action);
  if (allocation)
    env->SetLongArrayRegion(into, 0, static_cast<jsize>(allocation->size()), allocation->data());
  return allocation.has_value();
}

void discardMemory(JNIEnv * /*env*/, jlong address, jlong size) {
  if (const std::shared_ptr<OffHeapArena> arena = OffHeapArena::at(address))
    arena->discard(address);
  else
    discardPages(std::span(bytesAt(address), size));
}

void freeMemory(JNIEnv *env, jlong address) {
  if (const std::shared_ptr<OffHeapArena> arena = OffHeapArena::at(address))
    arena->free(address);
  else
    freeUnsafe(env, address);
}

jlong openArena(JNIEnv *env, jobject owner, jlong sandboxClass) {
  const std::shared_ptr<OffHeapArena> arena =
      sandboxClass != 0 ? classAt(sandboxClass).offHeap().shared_from_this()
                        : std::make_shared<OffHeapArena>();
  keepWhileReachable(env, owner, arena);
  return reinterpret_cast<jlong>(arena.get());
}

void giveArena(JNIEnv * /*env*/, jlong arena, jlong sandboxClass) {
  classAt(sandboxClass).setOffHeap(arenaAt(arena).shared_from_this());
}

jlong allocateInArena(JNIEnv * /*env*/, jobject /*owner*/, jlong arena, jlong size) {
  return reinterpret_cast<jlong>(arenaAt(arena).allocate(size));
}

jobject newOwnedBuffer(JNIEnv *env, jlong address, jint capacity, jobject action) {
  std::memset(bytesAt(address), 0, capacity);
  Local<> buffer(env, env->NewDirectByteBuffer(bytesAt(address), capacity));
  addCleaner(env, buffer.get(), action);
  return buffer.release();
}

jlong offHeapAddress(JNIEnv *env, jobject buffer) {
  const auto address = reinterpret_cast<jlong>(directAddressOf(env, buffer));
  return OffHeapArena::at(address) != nullptr ? address : 0;
}

void copyMemory(JNIEnv * /*env*/, jlong from, jlong to, jlong size) {
  std::memcpy(bytesAt(to), bytesAt(from), size);
}

void holdForSandbox(JNIEnv *env, jobject one, jobject other) {
  CallStack *stack = CallStack::find();
  if (stack == nullptr)
    return;
  stack->buffersBeingRead = {};
  if (stack->innermost == nullptr)
    return;
  try {
    stack->buffersBeingRead = {holdIfBuffer(env, one), holdIfBuffer(env, other)};
  } catch (const Fault &refusal) {
    throwJava(env, "java/lang/IllegalStateException", refusal.what());
  }
}

void storeHooks(JNIEnv *env, jclass holder, jstring name, jobjectArray hooks) {
  jfieldID field = env->GetStaticFieldID(holder, toUtf8(env, name).c_str(), "[Ljava/lang/Object;");
  propagate(env);
  env->SetStaticObjectField(holder, field, hooks);
}

} // namespace

void initializeNativeMemory(JNIEnv *env) {
  initializeDirectMemory(env);
  const std::array methods{
      native<releaseMemory>("release", "(JZ)I"),
      native<closeBlock>("close", "(J)V"),
      native<describeAction>("describe", "(Ljava/lang/Runnable;[J)Z"),
      native<reserveDirect>("reserve", "(JI)V"),
      native<unreserveDirect>("unreserve", "(JI)V"),
      native<directLimit>("limit", "()J"),
      native<openArena>("openArena", "(Ljava/lang/Object;J)J"),
      native<giveArena>("giveArena", "(JJ)V"),
      native<allocateInArena>("allocateIn", "(Ljava/lang/Object;JJ)J"),
      native<newOwnedBuffer>("newBuffer", "(JILjava/lang/Runnable;)Ljava/nio/ByteBuffer;"),
      native<offHeapAddress>("offHeapAddress", "(Ljava/nio/Buffer;)J"),
      native<discardMemory>("discard", "(JJ)V"),
      native<allocateUnsafe>("allocate", "(J)J"),
      native<freeMemory>("free", "(J)V"),
      native<copyMemory>("copy", "(JJJ)V"),
      native<markFreed>("markFreed", "(Ljava/nio/Buffer;)V"),
      native<holdForSandbox>("holdForSandbox", "(Ljava/lang/Object;Ljava/lang/Object;)V"),
      native<storeHooks>("storeHooks", "(Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/Object;)V"),
  };
  env->RegisterNatives(findPermanentClass(env, "cherijni/NativeMemory"), methods.data(),
                       methods.size());
  propagate(env);
}

} // namespace cheri::jvm
