#pragma once

#include "driver/toolchain.h"

namespace cheri::compiler {

/// Makes a sandbox class or a program from inputs that are all objects, archives or classes.
llvm::Error link(Toolchain &toolchain, const CommandLine &line);

} // namespace cheri::compiler
