// The capability pass. It trusts nothing about its input but that `checkAllowLists` accepted it and
// that its undefined behaviour has been defined.
#pragma once

#include "support/locations.h"
#include "support/speculation.h"

#include <llvm/IR/PassManager.h>

namespace cheri::compiler {

/// The symbol of the class's `abi::Frames`, which is written after code generation.
inline constexpr llvm::StringLiteral kFramesSymbol = "cheri.frames";

/// Added to every function's name, so that none can stand in for a helper such as `memcpy`.
inline constexpr llvm::StringLiteral kNameSuffix = ".sandboxed";

struct ClassOptions {
  std::string name;
  /// For people to read.
  std::string description;
  Speculation speculation;
};

/// Instruments a whole program, and defines its `abi::Class`.
llvm::Error instrument(llvm::Module &module, llvm::FunctionAnalysisManager &analyses,
                       const ClassOptions &options, Locations &locations);

} // namespace cheri::compiler
