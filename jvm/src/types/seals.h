// What the checked JNI seals.
#pragma once

#include <array>

#include "cheri/capability.h"

namespace cheri::jvm {

inline constexpr SealType kReference{0};
inline constexpr SealType kFieldId{1};
inline constexpr SealType kMethodId{2};

inline constexpr std::array<const char *, kSealTypes> kSealedNames{"reference", "field ID",
                                                                   "method ID"};

} // namespace cheri::jvm
