#include "host/direct_memory.h"

#include "host/hotspot.h"

namespace cheri::jvm {
namespace {

struct {
  jobject object;
  jmethodID allocate, free;
} unsafe;

/// `java.nio.Bits`, which counts direct memory. `unreserve` is null in a JVM that lacks it.
struct {
  jclass type;
  jmethodID reserve, unreserve;
  jfieldID limit;
} bits;

/// `capacity` is null in a JVM that lacks any of these.
struct {
  jclass type;
  jfieldID address, size, capacity;
} deallocator;

void findUnsafe(JNIEnv *env) {
  for (const std::string name : {"jdk/internal/misc/Unsafe", "sun/misc/Unsafe"}) {
    jclass type = findOptionalClass(env, name.c_str());
    if (type == nullptr)
      continue;
    jfieldID only =
        orNull(env, env->GetStaticFieldID(type, "theUnsafe", ('L' + name + ';').c_str()));
    unsafe.allocate = orNull(env, env->GetMethodID(type, "allocateMemory", "(J)J"));
    unsafe.free = orNull(env, env->GetMethodID(type, "freeMemory", "(J)V"));
    if (only != nullptr && unsafe.allocate != nullptr && unsafe.free != nullptr)
      unsafe.object = env->NewGlobalRef(Local<>(env, env->GetStaticObjectField(type, only)).get());
    return;
  }
}

void findBits(JNIEnv *env) {
  bits.type = findOptionalClass(env, "java/nio/Bits");
  if (bits.type == nullptr)
    return;
  // The second of each is that of older JDKs.
  for (const char *name : {"MAX_MEMORY", "maxMemory"})
    if (bits.limit == nullptr)
      bits.limit = orNull(env, env->GetStaticFieldID(bits.type, name, "J"));
  for (const char *signature : {"(JJ)V", "(JI)V"}) {
    bits.reserve = orNull(env, env->GetStaticMethodID(bits.type, "reserveMemory", signature));
    if (bits.reserve != nullptr && bits.limit != nullptr) {
      bits.unreserve = orNull(env, env->GetStaticMethodID(bits.type, "unreserveMemory", signature));
      return;
    }
  }
}

void findDeallocator(JNIEnv *env) {
  deallocator.type = findOptionalClass(env, "java/nio/DirectByteBuffer$Deallocator");
  if (deallocator.type == nullptr)
    return;
  deallocator.address = orNull(env, env->GetFieldID(deallocator.type, "address", "J"));
  deallocator.size = orNull(env, env->GetFieldID(deallocator.type, "size", "J"));
  if (deallocator.address != nullptr && deallocator.size != nullptr)
    deallocator.capacity = orNull(env, env->GetFieldID(deallocator.type, "capacity", "I"));
}

/// The capacity is an `int` or a `long`, and a `jvalue` that holds it is either.
void count(JNIEnv *env, jmethodID method, jlong size, jint capacity) {
  if (bits.unreserve == nullptr)
    return;
  const std::array<jvalue, 2> arguments{{{.j = size}, {.j = capacity}}};
  env->CallStaticVoidMethodA(bits.type, method, arguments.data());
  propagate(env);
}

} // namespace

void initializeDirectMemory(JNIEnv *env) {
  findUnsafe(env);
  findBits(env);
  findDeallocator(env);
}

jlong allocateUnsafe(JNIEnv *env, jlong size) {
  const jlong address = env->CallLongMethod(unsafe.object, unsafe.allocate, size);
  propagate(env);
  return address;
}

void freeUnsafe(JNIEnv *env, jlong address) {
  env->CallVoidMethod(unsafe.object, unsafe.free, address);
  propagate(env);
}

void reserveDirect(JNIEnv *env, jlong size, jint capacity) {
  count(env, bits.reserve, size, capacity);
}

void unreserveDirect(JNIEnv *env, jlong size, jint capacity) {
  count(env, bits.unreserve, size, capacity);
}

jlong directLimit(JNIEnv *env) {
  return bits.limit != nullptr ? env->GetStaticLongField(bits.type, bits.limit) : 0;
}

std::optional<std::array<jlong, 3>> allocationOf(JNIEnv *env, jobject action) {
  if (unsafe.object == nullptr || bits.unreserve == nullptr || deallocator.capacity == nullptr ||
      !env->IsInstanceOf(action, deallocator.type))
    return std::nullopt;
  return readSteadily(env, action, [=] {
    return std::array<jlong, 3>{env->GetLongField(action, deallocator.address),
                                env->GetLongField(action, deallocator.size),
                                env->GetIntField(action, deallocator.capacity)};
  });
}

} // namespace cheri::jvm
