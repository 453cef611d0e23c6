// Bounds the values that an expression takes during a loop, in terms that are known before it.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ScalarEvolution.h>

#include <optional>

namespace cheri::compiler {

/// Provided that all `conditions` hold, the expression equals `least + k`, modulo its own width,
/// for some `k` from 0 to `span`. Nothing is assumed about overflow.
struct LoopRange {
  const llvm::SCEV *least;
  const llvm::SCEV *span;
  /// A bound on `span` that follows from the conditions. It is below 2^62.
  uint64_t largestSpan;
  /// Each says that a 64-bit value is below a limit, unsigned.
  llvm::SmallVector<std::pair<const llvm::SCEV *, uint64_t>, 2> conditions;
};

/// `value` is an integer of at most 64 bits. The result's terms have 64.
std::optional<LoopRange> rangeDuring(const llvm::Loop &loop, const llvm::SCEV *value,
                                     llvm::ScalarEvolution &evolution);

} // namespace cheri::compiler
