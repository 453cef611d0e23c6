#include "host/hotspot.h"

#include <dlfcn.h>

#include <algorithm>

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

/// The length comes last in the header, which may be padded to 8 bytes. Zero if it is not found.
template <typename Create> uint8_t findLengthOffset(JNIEnv *env, Create create) {
  const auto holdsLength = [&](uint8_t offset) {
    return std::ranges::all_of(std::array{0, 1, 7, 259, 4099}, [&](jsize length) {
      const Local<jarray> array(env, (env->*create)(length));
      jboolean isCopy = JNI_TRUE;
      auto *elements = static_cast<char *>(env->GetPrimitiveArrayCritical(array.get(), &isCopy));
      if (elements == nullptr)
        return false;
      const bool holds = !isCopy && std::memcmp(elements - offset, &length, sizeof length) == 0;
      env->ReleasePrimitiveArrayCritical(array.get(), elements, JNI_ABORT);
      return holds;
    });
  };
  return holdsLength(4) ? 4 : holdsLength(8) ? 8 : 0;
}

void findLengths(JNIEnv *env) {
  const uint8_t bytes = findLengthOffset(env, &JNIEnv::NewByteArray);
  const uint8_t shorts = findLengthOffset(env, &JNIEnv::NewShortArray);
  const uint8_t ints = findLengthOffset(env, &JNIEnv::NewIntArray);
  const uint8_t longs = findLengthOffset(env, &JNIEnv::NewLongArray);
  if (bytes != 0 && shorts != 0 && ints != 0 && longs != 0 &&
      shorts == findLengthOffset(env, &JNIEnv::NewCharArray) &&
      ints == findLengthOffset(env, &JNIEnv::NewFloatArray) &&
      longs == findLengthOffset(env, &JNIEnv::NewDoubleArray))
    hotSpot.lengthOffsets = {0, bytes, shorts, 0, ints, 0, 0, 0, longs};
}

} // namespace

void initializeHotSpot(JNIEnv *env) {
  // Other JVMs export the `JVM_` functions too, but not HotSpot's tables for its own debugger.
  if (java.isLax || findInJvm("gHotSpotVMStructs") == nullptr)
    return;
  findIdentityHash(env);
  if (java.pinning != Pinning::Copies)
    findLengths(env);
}

} // namespace cheri::jvm
