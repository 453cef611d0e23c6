// SROA cuts a local at the edges of its narrow accesses, and cuts its copies to match. A pointer
// that is copied in halves has no tag, so a word that may hold one must be kept in one piece.
#pragma once

#include <llvm/IR/Instructions.h>

namespace cheri::compiler {

/// An access to a local, which is known to lie within it.
struct Slice {
  const llvm::Use *address;
  uint64_t start;
  uint64_t end;
};

/// Shapes the accesses so that SROA makes each such word one `i64`, and adds dead loads in front of
/// `before`. Returns false, having changed nothing, if the local has to stay in memory.
[[nodiscard]] bool keepWordsWhole(llvm::AllocaInst &local, llvm::ArrayRef<Slice> slices,
                                  llvm::Instruction &before);

} // namespace cheri::compiler
