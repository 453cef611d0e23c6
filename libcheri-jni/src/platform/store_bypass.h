// Speculative store bypass, which would let a load see a tag or bounds that a store has replaced.
#pragma once

#include <string_view>

namespace cheri {

/// Turns it off for the rest of the calling thread's life, unless the processor is not affected.
/// Throws `LoadError`, naming `sandboxClass`, if Linux will not.
void forbidStoreBypass(std::string_view sandboxClass);

} // namespace cheri
