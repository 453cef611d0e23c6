// Hoists checks out of loops. A loop is copied; one test in front of it asks whether the
// capabilities cover every address that it could touch, and picks the copy without those checks if
// so. Otherwise the checked copy runs, and faults exactly where the program goes wrong.
#pragma once

#include "capabilities/accesses.h"

#include <llvm/IR/PassManager.h>

namespace cheri::compiler {

/// Adds the accesses of the unchecked copies to `proven`. Invalidates all of `analyses`.
void versionLoops(llvm::Function &function, llvm::FunctionAnalysisManager &analyses,
                  ProvenAccesses &proven);

} // namespace cheri::compiler
