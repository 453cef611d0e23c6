// The capability pass. It trusts nothing about its input but that `checkAllowLists` accepted it and
// that its undefined behaviour has been defined.
#pragma once

#include "support/locations.h"

#include <llvm/IR/PassManager.h>

namespace cheri::compiler {

/// The symbol of the class's `abi::Frames`, which is written after code generation.
inline constexpr llvm::StringLiteral kFramesSymbol = "cheri.frames";

/// Instruments a whole program, and defines its `abi::Class`.
llvm::Error instrument(llvm::Module &module, llvm::FunctionAnalysisManager &analyses,
                       llvm::StringRef className, llvm::StringRef options, Locations &locations);

} // namespace cheri::compiler
