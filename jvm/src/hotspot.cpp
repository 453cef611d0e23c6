#include "hotspot.h"

#include <dlfcn.h>

#include <algorithm>

#include "java_vm.h"

namespace cheri::jvm {

constinit HotSpot hotSpot;

/// The length is the last field of the header, and may be followed by four bytes of padding. Which
/// it is depends on the version, the options and the type, and is the same for all arrays of a
/// type.
template <typename T> uint8_t HotSpot::measureDistance(JNIEnv *env) {
  for (const uint8_t distance : {4, 8}) {
    const auto isLength = [&](jsize length) {
      const Local<jarray> array(env, (env->*Arrays<T>::kNew)(length));
      jboolean isCopy = JNI_TRUE;
      void *elements = env->GetPrimitiveArrayCritical(array.get(), &isCopy);
      if (elements == nullptr)
        throwOutOfMemory(env, "the JVM could not pin an array");
      const bool matches = isCopy == JNI_FALSE && readBefore(elements, distance) == length;
      env->ReleasePrimitiveArrayCritical(array.get(), elements, JNI_ABORT);
      return matches;
    };
    if (std::ranges::all_of(std::array{1, 0, 6, 259}, isLength))
      return distance;
  }
  return 0;
}

void HotSpot::detect(JNIEnv *env, bool isChecking) {
  Dl_info jvm{};
  if (dladdr(reinterpret_cast<const void *>(java.vm->functions->GetEnv), &jvm) == 0)
    return;
  void *library = dlopen(jvm.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr)
    return;
  // Every HotSpot exports this table for its debuggers.
  const bool isHotSpot = dlsym(library, "gHotSpotVMStructs") != nullptr;
  void *hash = dlsym(library, "JVM_IHashCode");
  dlclose(library);
  // The checker copies arrays, and warns of each exception that is not asked for.
  if (!isHotSpot || isChecking)
    return;
  identityHash = reinterpret_cast<decltype(identityHash)>(hash);
  throwsWithZero = true;
  forEachPrimitive(
      [&]<typename T>() { distances_[static_cast<size_t>(kKindOf<T>)] = measureDistance<T>(env); });
}

} // namespace cheri::jvm
