#include "host/hotspot.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace cheri::jvm {

HotSpot hotSpot;

namespace {

/// An export of the library that the JVM's functions are in, or null. Under `-Xcheck:jni` and
/// beside JVMTI agents, those of the `JavaVM` are still its own.
void *findInJvm(const char *name) {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void *>(java.vm->functions->GetEnv), &found) == 0)
    return nullptr;
  void *library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr)
    return nullptr;
  void *symbol = dlsym(library, name);
  dlclose(library);
  return symbol;
}

void findIdentityHash(JNIEnv *env) {
  const auto hash = reinterpret_cast<jint (*)(JNIEnv *, jobject)>(findInJvm("JVM_IHashCode"));
  const Local<> fresh(env, env->NewByteArray(0));
  const auto agrees = [&](jobject object) {
    return hash(env, object) == identityHash(env, object);
  };
  if (hash != nullptr && agrees(fresh.get()) && agrees(java.system))
    hotSpot.identityHash = hash;
}

/// A debugger that watches any field makes HotSpot look up each one that the JNI reads, and an
/// array has none. Only a native agent that starts with the JVM can get that right.
bool mayWatchFields(JNIEnv *env) {
  // JDK 8 generates no accessor beside such an agent.
  if (java.version <= JNI_VERSION_1_8)
    return false;
  const Local<jclass> vm(env, orNull(env, env->FindClass("jdk/internal/misc/VM")));
  if (vm.get() == nullptr)
    return true;
  jmethodID getter =
      orNull(env, env->GetStaticMethodID(vm.get(), "getRuntimeArguments", "()[Ljava/lang/String;"));
  if (getter == nullptr)
    return true;
  const Local<jobjectArray> options(env, env->CallStaticObjectMethod(vm.get(), getter));
  const jsize count = options.get() != nullptr ? env->GetArrayLength(options.get()) : 0;
  for (jsize i = 0; i < count; ++i) {
    const std::string option =
        toUtf8(env, Local<jstring>(env, env->GetObjectArrayElement(options.get(), i)).get());
    if (option.starts_with("-agent") || option.starts_with("-Xrun"))
      return true;
  }
  return false;
}

/// An instance field's ID is only an offset, and an `Integer` has its value where an array has its
/// length. HotSpot's generated accessor reads that safely beside any collector.
void findArrayLength(JNIEnv *env) {
  // The accessors that check their arguments, or belong to an agent, are in some library.
  const auto getIntField = env->functions->GetIntField;
  if (Dl_info found{};
      dladdr(reinterpret_cast<void *>(getIntField), &found) != 0 || mayWatchFields(env))
    return;
  const Local<jclass> integer(env, env->FindClass("java/lang/Integer"));
  jfieldID value = orNull(env, env->GetFieldID(integer.get(), "value", "I"));
  const auto readsLength = [&](jsize length) {
    const auto agrees = [&](jarray array) {
      return getIntField(env, Local<>(env, array).get(), value) == length;
    };
    return agrees(env->NewLongArray(length)) && agrees(env->NewByteArray(length)) &&
           agrees(env->NewObjectArray(length, java.object, nullptr));
  };
  if (value != nullptr && std::ranges::all_of(std::array{4099, 259, 1, 0}, readsLength)) {
    hotSpot.arrayLength = value;
    hotSpot.getIntField = getIntField;
  }
}

} // namespace

void initializeHotSpot(JNIEnv *env) {
  // Other JVMs export the `JVM_` functions too, but not HotSpot's tables for its own debugger.
  if (java.isLax || findInJvm("gHotSpotVMStructs") == nullptr)
    return;
  findIdentityHash(env);
  findArrayLength(env);
}

} // namespace cheri::jvm
