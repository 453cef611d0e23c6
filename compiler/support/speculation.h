#pragma once

#include <cstdint>

namespace cheri::compiler {

/// What keeps a mispredicted check from reading outside a capability, from weakest to strongest.
enum class Speculation : uint8_t { Ignore, Mask, Fence };

} // namespace cheri::compiler
