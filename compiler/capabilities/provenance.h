// Finds, for each pointer in a function, the earliest value that is sure to have the same tag.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

namespace cheri::compiler {

class Provenance {
public:
  explicit Provenance(llvm::Function &function);

  /// Looks through address arithmetic, and through merges of pointers that share a root.
  [[nodiscard]] llvm::Value *rootOf(llvm::Value *pointer) const;

private:
  llvm::DenseMap<const llvm::Value *, llvm::Value *> roots_;
};

/// The operand whose tag `value` has because it only moves or renames it. Null if there is none.
llvm::Value *derivedFrom(llvm::Value &value);

/// The operands that a phi or a select chooses between. Empty for anything else.
llvm::SmallVector<llvm::Value *, 2> alternativesOf(llvm::Value &value);

} // namespace cheri::compiler
