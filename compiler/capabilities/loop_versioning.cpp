#include "capabilities/loop_versioning.h"

#include "capabilities/loop_range.h"
#include "support/builtins.h"
#include "support/caution.h"
#include "support/ir.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Larger loops are not worth their copy.
constexpr size_t kMostInstructions = 1000;

/// Addresses from `start + first` up to `start + span + last`, through the capability of `root`.
struct Extent {
  Value *root;
  const SCEV *start;
  const SCEV *span;
  int64_t first;
  int64_t last;
  bool isStore;
};

struct Plan {
  Loop *loop;
  SmallVector<Extent> extents;
  SmallSetVector<std::pair<const SCEV *, uint64_t>, 4> conditions;
  SmallVector<const Use *> covered;
  size_t uncovered = 0;
  Value *test = nullptr;
};

class Planner {
public:
  Planner(Function &function, ScalarEvolution &evolution)
      : provenance_(function), evolution_(evolution), expander_(evolution, "range") {}

  /// Plans for `loop` itself, unless its inner loops, each on its own, would shed more checks.
  void planNest(Loop &loop, std::vector<Plan> &plans) {
    const size_t firstInner = plans.size();
    for (Loop *inner : loop)
      planNest(*inner, plans);
    std::optional<Plan> whole = plan(loop);
    if (!whole)
      return;
    const SmallPtrSet<const Use *, 16> covered(whole->covered.begin(), whole->covered.end());
    for (const Plan &inner : drop_begin(plans, firstInner))
      if (!all_of(inner.covered, [&](const Use *use) { return covered.contains(use); }))
        return;
    plans.resize(firstInner);
    plans.push_back(std::move(*whole));
  }

  Value *emitTest(const Plan &plan) {
    IRBuilder<> builder(plan.loop->getLoopPreheader()->getTerminator());
    const auto expand = [&](const SCEV *value) {
      return expander_.expandCodeFor(value, value->getType(), builder.GetInsertPoint());
    };
    SmallVector<Value *> tests;
    for (const auto &[value, limit] : plan.conditions)
      tests.push_back(builder.CreateICmpULT(expand(value), builder.getInt64(limit)));
    for (const Extent &extent : plan.extents) {
      Value *start = builder.CreatePtrToInt(expand(extent.start), builder.getInt64Ty());
      Value *size =
          builder.CreateAdd(expand(extent.span), builder.getInt64(extent.last - extent.first));
      tests.push_back(
          callBuiltin(builder, kCovers, builder.getInt1Ty(),
                      {extent.root, builder.CreateAdd(start, builder.getInt64(extent.first)), size,
                       builder.getInt1(extent.isStore)}));
    }
    return builder.CreateAnd(tests);
  }

private:
  std::optional<Plan> plan(Loop &loop) {
    size_t size = 0;
    for (const BasicBlock *block : loop.blocks()) {
      size += block->size();
      if (size > kMostInstructions || any_of(*block, IsaPred<AllocaInst>))
        return std::nullopt;
    }
    if (!loop.isLoopSimplifyForm() || !isTight(loop))
      return std::nullopt;
    // An inner loop with no trip count is mostly short, and its checks can use the outer's bounds.
    if (const Loop *outer = loop.getParentLoop();
        outer && !evolution_.hasLoopInvariantBackedgeTakenCount(&loop) && isTight(*outer))
      return std::nullopt;

    Plan plan{&loop, {}, {}, {}};
    for (BasicBlock *block : loop.blocks())
      for (Instruction &instruction : *block)
        for (const Access &access : accessesOf(instruction))
          if (!isStaticallyInBounds(access, provenance_, evolution_) && !cover(access, plan))
            ++plan.uncovered;
    // Checks of addresses that stand still are few and cheap. They repay a test and a copy only if
    // the loop has little else to check.
    const bool moves =
        any_of(plan.extents, [](const Extent &each) { return !each.span->isZero(); });
    if (plan.covered.empty() || (!moves && plan.covered.size() <= plan.uncovered))
      return std::nullopt;
    return plan;
  }

  bool cover(const Access &access, Plan &plan) {
    const Loop &loop = *plan.loop;
    Value *root = provenance_.rootOf(access.pointer());
    if (access.size == 0 || !loop.isLoopInvariant(root))
      return false;
    const SCEV *address = evolution_.getSCEV(access.pointer());
    const SCEV *base = evolution_.getPointerBase(address);
    if (!evolution_.isLoopInvariant(base, &loop))
      return false;
    const std::optional<LoopRange> range =
        rangeDuring(loop, evolution_.removePointerBase(address), evolution_);
    if (!range)
      return false;

    const SCEV *start = evolution_.getAddExpr(base, range->least);
    const auto isAvailable = [&](const SCEV *value) {
      return expander_.isSafeToExpandAt(value, loop.getLoopPreheader()->getTerminator());
    };
    if (!isAvailable(start) || !isAvailable(range->span) ||
        !all_of(make_first_range(range->conditions), isAvailable))
      return false;
    plan.conditions.insert_range(range->conditions);
    plan.covered.push_back(access.address);
    addExtent(plan, {root, start, range->span, 0, access.size, access.isStore});
    return true;
  }

  /// Extents a constant apart become one.
  void addExtent(Plan &plan, const Extent &added) {
    for (Extent &extent : plan.extents) {
      if (extent.root != added.root || extent.span != added.span || extent.isStore != added.isStore)
        continue;
      const std::optional<APInt> distance =
          evolution_.computeConstantDifference(added.start, extent.start);
      if (!distance || !distance->isSignedIntN(30))
        continue;
      extent.first = std::min(extent.first, distance->getSExtValue());
      extent.last = std::max(extent.last, distance->getSExtValue() + added.last);
      return;
    }
    plan.extents.push_back(added);
  }

  Provenance provenance_;
  ScalarEvolution &evolution_;
  SCEVExpander expander_;
};

/// Makes the checked copy, and enters it when the test fails. The loop must be in LCSSA form.
void addCheckedCopy(const Plan &plan) {
  const Loop &loop = *plan.loop;
  BasicBlock *preheader = loop.getLoopPreheader();
  LLVMContext &context = preheader->getContext();
  SmallVector<BasicBlock *> exits;
  loop.getUniqueExitBlocks(exits);

  ValueToValueMapTy copies;
  SmallVector<BasicBlock *> blocks;
  for (BasicBlock *block : loop.blocks()) {
    blocks.push_back(CloneBasicBlock(block, copies, ".checked", block->getParent()));
    copies[block] = blocks.back();
  }
  remapInstructionsInBlocks(blocks, copies);
  for (BasicBlock *exit : exits) {
    for (PHINode &phi : exit->phis()) {
      for (const unsigned index : seq(phi.getNumIncomingValues())) {
        Value *copy = copies.lookup(phi.getIncomingValue(index));
        phi.addIncoming(copy ? copy : phi.getIncomingValue(index),
                        cast<BasicBlock>(copies[phi.getIncomingBlock(index)]));
      }
    }
  }

  MDNode *leaveAlone = MDNode::get(context, MDString::get(context, "llvm.loop.disable_nonforced"));
  for (const Loop *nested : loop.getLoopsInPreorder())
    if (BasicBlock *latch = nested->getLoopLatch())
      cast<BasicBlock>(copies[latch])
          ->getTerminator()
          ->setMetadata(LLVMContext::MD_loop,
                        makePostTransformationMetadata(context, nullptr, {}, leaveAlone));

  Instruction *entry = preheader->getTerminator();
  IRBuilder<>(entry).CreateCondBr(plan.test, loop.getHeader(), blocks.front(),
                                  MDBuilder(context).createBranchWeights(15, 1));
  entry->eraseFromParent();
}

} // namespace

void versionLoops(Function &function, FunctionAnalysisManager &analyses, ProvenAccesses &proven) {
  LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
  if (loops.empty() || !mayReplaceChecks(function))
    return;
  DominatorTree &dominators = analyses.getResult<DominatorTreeAnalysis>(function);
  for (Loop *loop : to_vector(loops))
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, /*PreserveLCSSA=*/false);
  const auto formLcssa = [&] {
    for (Loop *loop : loops)
      formLCSSARecursively(*loop, dominators, &loops, nullptr);
  };
  formLcssa();

  std::vector<Plan> plans;
  {
    Planner planner(function, analyses.getResult<ScalarEvolutionAnalysis>(function));
    for (Loop *loop : loops)
      planner.planNest(*loop, plans);
    for (Plan &plan : plans)
      plan.test = planner.emitTest(plan);
  }
  if (!plans.empty())
    formLcssa();
  for (const Plan &plan : plans) {
    addCheckedCopy(plan);
    proven.insert_range(plan.covered);
  }
  analyses.clear(function, "");
}

} // namespace cheri::compiler
