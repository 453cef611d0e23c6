// The functions that compiled code calls through its context.
#pragma once

#include "cheri/abi.h"

namespace cheri {

void installFunctions(abi::Context &context, const abi::Class &layout, abi::Service jni);

} // namespace cheri
