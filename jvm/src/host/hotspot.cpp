#include "host/hotspot.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "host/hotspot_flags.h"

namespace cheri::jvm {

HotSpot hotSpot;

namespace {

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

/// The accessors that check their arguments, or belong to an agent, are in some library.
bool isGenerated(auto *accessor) {
  Dl_info found{};
  return dladdr(reinterpret_cast<void *>(accessor), &found) == 0;
}

/// An instance field's ID is only an offset, and an `Integer` has its value where an array has its
/// length. HotSpot's generated accessor reads that, and notices a pause.
void findArrayLength(JNIEnv *env) {
  const auto getIntField = env->functions->GetIntField;
  if (hotSpot.handlesMayLag || !isGenerated(getIntField) || mayWatchFields(env))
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

/// With some layouts of the header there is a gap after the length, and then this finds nothing.
void findElements(JNIEnv *env) {
  HotSpot tried = hotSpot;
  tried.getLongField = env->functions->GetLongField;
  if (tried.getIntField == nullptr || !isGenerated(tried.getLongField))
    return;
  // They are long enough for a wrong guess to stay inside.
  constexpr jsize kLength = 256;
  alignas(jlong) std::array<jbyte, kLength> written{};
  std::iota(written.begin(), written.end(), 1);
  const Local<jbyteArray> bytes(env, env->NewByteArray(kLength));
  const Local<jlongArray> longs(env, env->NewLongArray(kLength));
  env->SetByteArrayRegion(bytes.get(), 0, kLength, written.data());
  env->SetLongArrayRegion(longs.get(), 0, kLength / sizeof(jlong),
                          reinterpret_cast<const jlong *>(written.data()));
  const auto agrees = [&](jobject array, size_t offset) {
    std::array<std::byte, 20> read{};
    return tried.readWords(env, array, offset, read) &&
           std::memcmp(read.data(), &written[offset], read.size()) == 0;
  };
  if (agrees(bytes.get(), 0) && agrees(bytes.get(), 24) && agrees(longs.get(), 0) &&
      agrees(longs.get(), 24))
    hotSpot.getLongField = tried.getLongField;
}

} // namespace

void initializeHotSpot(JNIEnv *env) {
  // Other JVMs export the `JVM_` functions too, but not HotSpot's tables for its own debugger.
  if (findInJvm("gHotSpotVMStructs") == nullptr)
    return;
  // These move objects only in a pause. Every collector of JDK 8 updates handles in one.
  constexpr std::array kStopping{"UseG1GC", "UseParallelGC", "UseSerialGC"};
  hotSpot.handlesMayLag =
      java.version > JNI_VERSION_1_8 && std::ranges::none_of(kStopping, isFlagOn);
  if (java.isLax)
    return;
  findIdentityHash(env);
  findArrayLength(env);
  findElements(env);
}

} // namespace cheri::jvm
