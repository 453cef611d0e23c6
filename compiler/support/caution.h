// How warily each function is compiled. It travels in the function's attributes.
#pragma once

#include "support/speculation.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Function.h>

namespace cheri::compiler {

/// A function that the verifier cannot follow is compiled again with the next of these.
enum class Caution : uint8_t {
  None,
  /// Only an access at a constant place in a local or a global goes without a check.
  NoProofs,
  /// Nor does the optimiser run after instrumentation.
  NoOptimisation,
};

inline constexpr llvm::StringLiteral kCautionAttribute = "cheri-caution";
inline constexpr llvm::StringLiteral kSpeculationAttribute = "cheri-speculation";

inline Caution cautionOf(const llvm::Function &function) {
  return static_cast<Caution>(function.getFnAttributeAsParsedInteger(kCautionAttribute));
}

inline void raiseCaution(llvm::Function &function) {
  function.addFnAttr(kCautionAttribute, llvm::utostr(static_cast<int>(cautionOf(function)) + 1));
}

inline Speculation speculationOf(const llvm::Function &function) {
  return static_cast<Speculation>(function.getFnAttributeAsParsedInteger(kSpeculationAttribute));
}

/// Whether a check may give way to a test that only the verifier's prover can follow.
inline bool mayReplaceChecks(const llvm::Function &function) {
  return cautionOf(function) == Caution::None && speculationOf(function) == Speculation::Ignore;
}

inline void setSpeculation(llvm::Function &function, Speculation speculation) {
  function.addFnAttr(kSpeculationAttribute, llvm::utostr(static_cast<int>(speculation)));
}

} // namespace cheri::compiler
