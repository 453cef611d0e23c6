// Gives a meaning to everything that C or LLVM leaves undefined, so that no optimisation can take
// a check for dead. Confinement needs this only after the first optimiser. It also runs before, so
// that the bug which a check would catch is still there to catch.
#pragma once

#include <llvm/IR/Function.h>

namespace cheri::compiler {

/// Signed arithmetic keeps `nsw` through the first optimiser, which widens loop counters by it.
enum class Stage : uint8_t { BeforeOptimisation, BeforeInstrumentation };

/// Removes the attributes, flags and metadata that promise anything.
void stripPromises(llvm::Function &function, Stage stage);

/// Makes `undef` and poison zero, shifts and conversions total, and bad divisions, traps and
/// `unreachable` faults.
void defineBehaviour(llvm::Function &function);

/// Marks the integer-to-pointer casts that the source wrote, which may look an address up.
void markExplicitCasts(llvm::Function &function);

/// Removes what the second optimiser has inferred, which the code generator would believe and the
/// verifier cannot confirm.
void withdrawInferences(llvm::Function &function);

} // namespace cheri::compiler
