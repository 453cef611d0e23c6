// LLVM deletes an access that it can see is outside a local or a global, a store that nothing reads
// and a store to a constant. Those are the bugs that we exist to report. So an object is concealed
// from the first optimiser until every access to it is known to be within bounds.
#pragma once

#include <llvm/IR/PassManager.h>

namespace cheri::compiler {

/// Zeroes every local. Promotes the simple ones to registers, and pins the others.
void concealLocals(llvm::Function &function);

/// Makes globals look as if unseen code could read and write them.
void concealGlobals(llvm::Module &module);

/// Unpins the locals that have become safe, and folds in-bounds loads of concealed constants. A
/// member's mark conceals too, so it first checks the accesses that inlining has brought to one.
struct RevealPass : llvm::PassInfoMixin<RevealPass> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &analyses);
};

/// Ends all concealment.
void revealEverything(llvm::Module &module);

} // namespace cheri::compiler
