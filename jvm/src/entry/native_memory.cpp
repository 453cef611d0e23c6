#include "entry/native_memory.h"

#include <array>
#include <cstring>

#include "delegation/call_stack.h"
#include "delegation/cleaners.h"
#include "host/direct_memory.h"
#include "host/natives.h"
#include "host/pages.h"

namespace cheri::jvm {
namespace {

std::byte *bytesAt(jlong address) { return reinterpret_cast<std::byte *>(address); }

jint releaseMemory(JNIEnv *env, jlong address, jboolean byHand) {
  try {
    return static_cast<jint>(releaseBuffer(env, bytesAt(address), byHand != 0));
  } catch (const std::exception &) {
    // The JVM ends if a cleaner throws.
    return static_cast<jint>(Release::Wait);
  }
}

jboolean hollowMemory(JNIEnv *env, jobject action, jlongArray extent) {
  const std::optional<std::span<std::byte>> memory = hollowAllocation(env, action);
  if (!memory)
    return JNI_FALSE;
  const std::array values{reinterpret_cast<jlong>(memory->data()),
                          static_cast<jlong>(memory->size())};
  env->SetLongArrayRegion(extent, 0, values.size(), values.data());
  return JNI_TRUE;
}

void freeHollowMemory(JNIEnv *env, jlong address, jlong size) {
  freeHollow(env, std::span(bytesAt(address), size));
}

void discardMemory(JNIEnv * /*env*/, jlong address, jlong size) {
  discardPages(std::span(bytesAt(address), size));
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
      native<hollowMemory>("hollow", "(Ljava/lang/Runnable;[J)Z"),
      native<freeHollowMemory>("freeHollow", "(JJ)V"),
      native<discardMemory>("discard", "(JJ)V"),
      native<allocateUnsafe>("allocate", "(J)J"),
      native<freeUnsafe>("free", "(J)V"),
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
