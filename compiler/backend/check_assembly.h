// The instructions that checks become.
#pragma once

#include "support/check_call.h"

namespace cheri::compiler {

/// What a check against bounds in the native frame requires of a byte's address.
enum class Cached : uint8_t {
  Base,  ///< That it is not below the base.
  End,   ///< That it is below the limit.
  Range, ///< That its distance above the base is below the limit.
};

/// Adds such a check in front of `check`, for the byte at `offset` from its address. `record`
/// points to three words: the capability's base, its tag and the table. `limit` points to one.
void emitCachedCheck(llvm::CallInst &check, Cached kind, int64_t offset, llvm::Value *record,
                     llvm::Value *limit);

/// Replaces the builtins of <verifier/vocabulary.h> with the instructions that they stand for.
void lowerChecks(llvm::Module &module, bool usesRetpolines);

} // namespace cheri::compiler
