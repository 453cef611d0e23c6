// Java's kinds of value, and the host's JNI functions for each, so that a family is one template.
#pragma once

#include <jni.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace cheri::jvm {

/// In the order of each family in the JNI's table.
enum class Kind : uint8_t { Object, Boolean, Byte, Char, Short, Int, Long, Float, Double, Void };

inline constexpr std::array<std::string_view, 10> kKindNames{
    "object", "boolean", "byte", "char", "short", "int", "long", "float", "double", "void"};

constexpr std::string_view name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

inline constexpr std::array<uint8_t, 10> kKindSizes{8, 1, 1, 2, 2, 4, 8, 4, 8, 0};

constexpr size_t sizeOf(Kind kind) { return kKindSizes[static_cast<size_t>(kind)]; }

template <typename T> struct Methods;
template <typename T> struct Fields;
template <typename T> struct Arrays;

#define CHERI_METHODS(F, X, T, Type)                                                               \
  template <> struct Methods<T> {                                                                  \
    static constexpr Kind kKind = Kind::Type;                                                      \
    static constexpr auto kCall = &JNIEnv::Call##Type##MethodA;                                    \
    static constexpr auto kCallNonvirtual = &JNIEnv::CallNonvirtual##Type##MethodA;                \
    static constexpr auto kCallStatic = &JNIEnv::CallStatic##Type##MethodA;                        \
  };
#define CHERI_FIELDS(F, X, T, Type)                                                                \
  template <> struct Fields<T> {                                                                   \
    static constexpr auto kGet = &JNIEnv::Get##Type##Field;                                        \
    static constexpr auto kSet = &JNIEnv::Set##Type##Field;                                        \
    static constexpr auto kGetStatic = &JNIEnv::GetStatic##Type##Field;                            \
    static constexpr auto kSetStatic = &JNIEnv::SetStatic##Type##Field;                            \
  };
#define CHERI_ARRAYS(F, X, T, Type)                                                                \
  template <> struct Arrays<T> {                                                                   \
    using Handle = T##Array;                                                                       \
    static constexpr auto kNew = &JNIEnv::New##Type##Array;                                        \
    static constexpr auto kGetRegion = &JNIEnv::Get##Type##ArrayRegion;                            \
    static constexpr auto kSetRegion = &JNIEnv::Set##Type##ArrayRegion;                            \
  };
CHERI_JNI_RESULTS(CHERI_METHODS, , )
CHERI_JNI_VALUES(CHERI_FIELDS, , )
CHERI_JNI_PRIMITIVES(CHERI_ARRAYS, , )
#undef CHERI_METHODS
#undef CHERI_FIELDS
#undef CHERI_ARRAYS

template <typename T> inline constexpr Kind kKindOf = Methods<T>::kKind;

/// Calls `visitor.operator()<T>()` for each primitive type.
template <typename Visitor> constexpr void forEachPrimitive(const Visitor &visitor) {
#define CHERI_VISIT(F, X, T, Type) visitor.template operator()<T>();
  CHERI_JNI_PRIMITIVES(CHERI_VISIT, , )
#undef CHERI_VISIT
}

/// Calls it for the type of `kind`, if that is primitive.
template <typename Visitor> constexpr void withPrimitive(Kind kind, const Visitor &visitor) {
  forEachPrimitive([&]<typename T>() {
    if (kind == kKindOf<T>)
      visitor.template operator()<T>();
  });
}

/// The value in the low bits of a word. A boolean is 0 or 1, whatever those bits are.
template <typename T> constexpr T fromBits(uint64_t bits) {
  if constexpr (std::is_same_v<T, jboolean>)
    return static_cast<uint8_t>(bits) != 0;
  else if constexpr (std::is_same_v<T, jfloat>)
    return std::bit_cast<T>(static_cast<uint32_t>(bits));
  else if constexpr (std::is_same_v<T, jdouble>)
    return std::bit_cast<T>(bits);
  else
    return static_cast<T>(bits);
}

template <typename T> constexpr uint64_t toBits(T value) {
  if constexpr (std::is_same_v<T, jfloat>)
    return std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, jdouble>)
    return std::bit_cast<uint64_t>(value);
  else
    return static_cast<uint64_t>(value);
}

/// Extends a primitive in the low bits to the whole word, so that no stray bit crosses over.
constexpr uint64_t normalize(Kind kind, uint64_t bits) {
  if (kind == Kind::Void)
    return 0;
  if (kind == Kind::Boolean)
    return fromBits<jboolean>(bits);
  const size_t unused = 64 - 8 * sizeOf(kind);
  const bool isSigned = kind != Kind::Char && kind != Kind::Float;
  return isSigned ? static_cast<int64_t>(bits << unused) >> unused : bits << unused >> unused;
}

/// `normalize` for one kind other than `Boolean`, worked out beforehand.
class Widening {
public:
  constexpr explicit Widening(Kind kind)
      : mask_(sizeOf(kind) == 0 ? 0 : UINT64_MAX >> (64 - 8 * sizeOf(kind))),
        sign_(normalize(kind, mask_) == UINT64_MAX ? mask_ / 2 + 1 : 0) {}

  constexpr uint64_t operator()(uint64_t bits) const { return ((bits & mask_) ^ sign_) - sign_; }

private:
  uint64_t mask_;
  uint64_t sign_;
};

static_assert([] {
  for (const Kind kind : {Kind::Byte, Kind::Char, Kind::Short, Kind::Int, Kind::Long, Kind::Float,
                          Kind::Double, Kind::Void})
    for (const uint64_t bits : {0x7f7f7f7f7f7f7f7fUL, 0x8080808080808080UL, 0x80007f80UL})
      if (Widening(kind)(bits) != normalize(kind, bits))
        return false;
  return true;
}());

} // namespace cheri::jvm
