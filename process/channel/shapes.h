// What each JNI function takes and gives, worked out from its declaration.
#pragma once

#include <cheri/jni_operations.h>
#include <jni.h>

#include <array>
#include <cstdint>
#include <type_traits>

namespace cheri::process {

enum class Form : uint8_t {
  Number,
  Name,      ///< A reference or an ID.
  Memory,    ///< A pointer.
  Arguments, ///< Those of a Java method.
};

struct Shape {
  Form result;
  uint8_t count;
  std::array<Form, 4> parameters;
};

template <typename T> constexpr Form formOf() {
  if constexpr (std::is_same_v<T, const jvalue *> || std::is_same_v<T, std::decay_t<va_list>>)
    return Form::Arguments;
  else if constexpr (std::is_same_v<T, jfieldID> || std::is_same_v<T, jmethodID> ||
                     std::is_convertible_v<T, jobject>)
    return Form::Name;
  else
    return std::is_pointer_v<T> ? Form::Memory : Form::Number;
}

template <typename Result, typename... Parameters>
constexpr Shape shapeOf(Result (* /*function*/)(Parameters...)) {
  return {formOf<Result>(), sizeof...(Parameters), {formOf<Parameters>()...}};
}

#define CHERI_NULLARY(result, name) shapeOf(static_cast<result (*)()>(nullptr)),
#define CHERI_FUNCTION(result, name, parameters, arguments)                                        \
  shapeOf(static_cast<result(*) parameters>(nullptr)),
#define CHERI_VARIADIC(result, name, parameters, arguments)                                        \
  shapeOf(static_cast<result (*)(CHERI_JNI_UNPACK parameters, va_list)>(nullptr)),
/// By `jni::Operation`.
inline constexpr auto kShapes =
    std::to_array({CHERI_JNI_ENV_FUNCTIONS(CHERI_NULLARY, CHERI_FUNCTION, CHERI_VARIADIC)
                       CHERI_JNI_VM_FUNCTIONS(CHERI_NULLARY, CHERI_FUNCTION)});
#undef CHERI_NULLARY
#undef CHERI_FUNCTION
#undef CHERI_VARIADIC

} // namespace cheri::process
