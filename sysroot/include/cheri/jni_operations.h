// How the JNI glue inside a sandbox calls the checked JNI outside it.
#pragma once

#include <cheri/jni_functions.h>

namespace cheri::jni {

#define CHERI_JNI_NULLARY(result, name) name,
#define CHERI_JNI_FUNCTION(result, name, parameters, arguments) name,

/// The operations of `CHERI_SERVICE_JNI`. Each takes its function's arguments after the `JNIEnv` or
/// `JavaVM`. A float or double is its bits, and a `...` or `va_list` is the bounded buffer of its
/// remaining 8-byte slots. The glue itself stores a `JNIEnv` result.
enum class Operation : unsigned {
  // clang-format off
  CHERI_JNI_ENV_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION, CHERI_JNI_FUNCTION)
  CHERI_JNI_VM_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION)
  Count
  // clang-format on
};

#undef CHERI_JNI_NULLARY
#undef CHERI_JNI_FUNCTION

} // namespace cheri::jni
