// Runs the verifier, and mends what it rejects where that can be done in place.
#pragma once

#include "verifier/verifier.h"

namespace cheri::compiler {

/// Picks the functions to verify. If it is null, all are.
using FunctionFilter = llvm::function_ref<bool(llvm::Function &)>;

/// Where a check was left out for a reason that the verifier cannot follow, this puts one back.
/// Returns what is still rejected.
std::vector<verifier::Rejection> verifyOrCheck(llvm::Module &module, FunctionFilter only);

/// Puts a barrier before all that is safe only if no branch is mispredicted. Returns likewise.
std::vector<verifier::Rejection> verifyOrFence(llvm::Module &module, FunctionFilter only);

} // namespace cheri::compiler
