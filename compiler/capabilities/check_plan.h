// Decides which bounds checks a function needs. Accesses at constant offsets from one address share
// a check, and a check leaves out each comparison that an earlier one has already made.
#pragma once

#include "capabilities/accesses.h"
#include "support/check_call.h"

#include <llvm/IR/Dominators.h>

#include <vector>

namespace cheri::compiler {

/// It goes in front of its first member. One whose size is not a constant has a check to itself.
struct BoundsCheck {
  struct Member {
    Access access;
    int64_t offset;
  };
  llvm::Value *address;
  llvm::SmallVector<Member, 2> members;
  Bounds bounds;
  /// The accesses that add no comparison, and for which this is the last check to run.
  llvm::SmallVector<Member, 0> followers = {};
  /// The index of the last check of the same address, whose comparisons this one leaves out.
  std::optional<size_t> previous = {};
};

/// `storeImpliesLoad` holds unless the program can make a capability that stores but does not load.
std::vector<BoundsCheck> planChecks(llvm::Function &function, const llvm::DominatorTree &dominators,
                                    const ProvenAccesses &proven, bool storeImpliesLoad);

} // namespace cheri::compiler
