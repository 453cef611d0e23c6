// Finds the uses of `Get<T>ArrayElements` that need no copy.
#pragma once

#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// Adds `abi::kMayBeInPlace` to each such call. It comes after inlining, and before unwinding is
/// lowered.
void markInPlaceArrays(llvm::Module &module);

} // namespace cheri::compiler
