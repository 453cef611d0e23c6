// Functions may each use their own instruction sets, but must agree on where arguments travel. A
// caller that put one where its callee expects a tag could forge that tag.
#pragma once

#include "support/refusals.h"

#include <llvm/IR/Function.h>

namespace cheri::compiler {

/// Leaves `function` with baseline x86-64, plus the extensions that it asked for and we allow.
void restrictInstructionSets(llvm::Function &function);

/// Refuses the calls whose vectors the two sides might pass differently.
void checkVectorArguments(llvm::Function &function, Refusals &refusals);

} // namespace cheri::compiler
