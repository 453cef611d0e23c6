// The instructions that checks become.
#pragma once

#include "support/check_call.h"

namespace cheri::compiler {

/// One comparison of a check with bounds that are in the native frame.
struct CachedCheck {
  /// What it requires of a byte's address.
  enum class Kind : uint8_t {
    Base,  ///< That it is not below the base.
    End,   ///< That it is below the limit.
    Range, ///< That its distance above the base is below the limit.
  };

  Kind kind;
  /// Of the byte, from the check's address.
  int64_t offset;
  /// Points to three words: the capability's base, its tag and the table.
  llvm::Value *record;
  /// Points to a word.
  llvm::Value *limit;
  /// If there are these, an index below the word at `count` passes with no more ado.
  llvm::Value *index = nullptr;
  llvm::Value *count = nullptr;
};

void emitCachedCheck(llvm::CallInst &check, const CachedCheck &cached);

/// Replaces the builtins of <verifier/vocabulary.h> with the instructions that they stand for.
void lowerChecks(llvm::Module &module, bool usesRetpolines);

} // namespace cheri::compiler
