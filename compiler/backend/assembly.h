// The instructions that checks, and accesses to tags, become.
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

/// Together these replace the builtins of <verifier/vocabulary.h> with what they stand for.
void lowerChecks(llvm::Module &module, bool resistsSpeculation);
void lowerTags(llvm::Module &module, bool resistsSpeculation);

/// Adds assembly that keeps its place among loads and stores, and may change the flags.
llvm::CallInst *assemble(llvm::IRBuilderBase &builder, llvm::StringRef text, llvm::Type *result,
                         const llvm::Twine &constraints, llvm::ArrayRef<llvm::Value *> operands);

/// Says that an argument of assembly is a memory operand of this type.
void setMemoryOperand(llvm::CallBase &call, unsigned index, llvm::Type *type);

/// The operand of a call to the address in r11.
inline llvm::StringRef targetInR11(bool resistsSpeculation) {
  return resistsSpeculation ? "__llvm_retpoline_r11" : "*%r11";
}

} // namespace cheri::compiler
