#include "capabilities/check_plan.h"

#include "support/objects.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/PostOrderIterator.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// A stretch of execution in which nothing is revoked. It is named by what began it: an instruction
/// that may revoke, or a block where different stretches meet.
using Epoch = const Value *;

DenseMap<const BasicBlock *, Epoch> epochsAtEntry(Function &function) {
  const ReversePostOrderTraversal<Function *> order(&function);
  DenseMap<const BasicBlock *, Epoch> atEntry;
  DenseMap<const BasicBlock *, Epoch> begunInside;
  for (const BasicBlock &block : function)
    for (const Instruction &instruction : block)
      if (mayRevoke(instruction))
        begunInside[&block] = &instruction;

  for (bool changed = true; changed;) {
    changed = false;
    for (const BasicBlock *block : order) {
      if (atEntry.lookup(block) == block)
        continue;
      Epoch epoch = block->isEntryBlock() ? block : nullptr;
      for (const BasicBlock *before : predecessors(block))
        if (Epoch other = begunInside.lookup_or(before, atEntry.lookup(before));
            other && other != epoch)
          epoch = epoch ? block : other;
      changed |= std::exchange(atEntry[block], epoch) != epoch;
    }
  }
  return atEntry;
}

/// Moves `known` out to `wanted` if that is further, and tells whether it was.
template <typename Further>
bool extend(std::optional<int64_t> &known, std::optional<int64_t> wanted, Further further) {
  if (!wanted || (known && !further(*wanted, *known)))
    return false;
  known = wanted;
  return true;
}

/// Widens `known` to take in `wanted`, and returns the part of `wanted` that it lacked.
Bounds widen(Bounds &known, const Bounds &wanted) {
  Bounds lacking;
  if (extend(known.first, wanted.first, std::less()))
    lacking.first = wanted.first;
  if (extend(known.loadEnd, wanted.loadEnd, std::greater()))
    lacking.loadEnd = wanted.loadEnd;
  if (extend(known.storeEnd, wanted.storeEnd, std::greater()))
    lacking.storeEnd = wanted.storeEnd;
  return lacking;
}

class Planner {
public:
  Planner(const ProvenAccesses &proven, bool storeImpliesLoad)
      : proven_(proven), storeImpliesLoad_(storeImpliesLoad) {}

  std::vector<BoundsCheck> run(Function &function, const DominatorTree &dominators) {
    const DenseMap<const BasicBlock *, Epoch> epochs = epochsAtEntry(function);
    SmallVector<size_t> historyAtDepth;
    for (const DomTreeNode *node : depth_first(dominators.getRootNode())) {
      if (node->getLevel() < historyAtDepth.size()) {
        forgetSince(historyAtDepth[node->getLevel()]);
        historyAtDepth.truncate(node->getLevel());
      }
      historyAtDepth.push_back(history_.size());
      planBlock(*node->getBlock(), epochs.lookup(node->getBlock()));
    }
    return std::move(checks_);
  }

private:
  using Key = std::pair<const Value *, Epoch>;
  struct Known {
    Bounds bounds;
    std::optional<size_t> lastCheck;
  };

  void forgetSince(size_t mark) {
    while (history_.size() > mark) {
      const auto [key, earlier] = history_.pop_back_val();
      known_[key] = earlier;
    }
  }

  void planBlock(BasicBlock &block, Epoch epoch) {
    SmallDenseMap<Key, size_t> open;
    for (Instruction &instruction : block) {
      for (const Access &access : accessesOf(instruction)) {
        if (proven_.contains(access.address))
          continue;
        if (access.size == 0)
          checks_.push_back({access.pointer(), {{access, 0}}, {}});
        else
          planAccess(access, epoch, open);
      }
      if (mayRevoke(instruction))
        epoch = &instruction;
    }
  }

  /// Within a block and an epoch every access is sure to run, so the first can check for them all.
  void planAccess(const Access &access, Epoch epoch, SmallDenseMap<Key, size_t> &open) {
    const Displaced address(access.pointer(), access.instruction()->getDataLayout());
    Bounds wanted{address.offset, {}, {}};
    (access.isStore ? wanted.storeEnd : wanted.loadEnd) = address.offset + access.size;

    const Key key{address.base, epoch};
    Known &known = known_[key];
    history_.emplace_back(key, known);
    const Bounds lacking = widen(known.bounds, wanted);
    if (storeImpliesLoad_)
      extend(known.bounds.loadEnd, wanted.storeEnd, std::greater());
    if (!lacking.first && !lacking.loadEnd && !lacking.storeEnd) {
      checks_[*known.lastCheck].followers.push_back({access, address.offset});
      return;
    }
    const auto [place, isNew] = open.try_emplace(key, checks_.size());
    if (isNew)
      checks_.push_back({address.base, {}, {}, {}, std::exchange(known.lastCheck, place->second)});
    BoundsCheck &check = checks_[place->second];
    check.members.push_back({access, address.offset});
    widen(check.bounds, lacking);
    if (storeImpliesLoad_ && check.bounds.loadEnd <= check.bounds.storeEnd)
      check.bounds.loadEnd.reset();
  }

  const ProvenAccesses &proven_;
  bool storeImpliesLoad_;
  std::vector<BoundsCheck> checks_;
  /// What the dominating checks have established, and how to undo it.
  DenseMap<Key, Known> known_;
  SmallVector<std::pair<Key, Known>, 0> history_;
};

} // namespace

std::vector<BoundsCheck> planChecks(Function &function, const DominatorTree &dominators,
                                    const ProvenAccesses &proven, bool storeImpliesLoad) {
  return Planner(proven, storeImpliesLoad).run(function, dominators);
}

} // namespace cheri::compiler
