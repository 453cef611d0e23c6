// Puts back the checks that were left out for a reason that the verifier cannot follow. They cost a
// little time, and fail only if that reason was wrong.
#pragma once

#include "verifier/program.h"

namespace cheri::compiler {

/// Returns whether that may have helped. Each instruction is given at most one check.
bool restoreChecks(llvm::Function &function, llvm::ArrayRef<llvm::Instruction *> rejected,
                   const verifier::Program &program);

} // namespace cheri::compiler
