// C reloads a pointer after each store of a byte, which might have changed it. No such store can
// change its tag, so a loop needs to read that only once, and can then keep the bounds at hand.
#pragma once

#include <llvm/IR/PassManager.h>

namespace cheri::compiler {

/// Moves the tags of checks out of loops, also from paths that may not run, which LICM dare not.
struct HoistTags : llvm::PassInfoMixin<HoistTags> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &analyses);
};

} // namespace cheri::compiler
