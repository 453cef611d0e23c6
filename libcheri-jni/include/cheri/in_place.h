// What cheri-cc tells the host about a request for the elements of an array.
#pragma once

#include <cstdint>

namespace cheri::abi {

/// Added to the `isCopy` argument of a `Get<T>ArrayElements` whose caller cannot tell the array
/// itself from a copy. Only results depend on it, never confinement.
inline constexpr uint64_t kMayBeInPlace = uint64_t{1} << 62;

} // namespace cheri::abi
