#include "backend/tag_hoisting.h"

#include "capabilities/accesses.h"
#include "capabilities/machine_builder.h"
#include "support/ir.h"
#include "support/objects.h"
#include "verifier/program.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::compiler {
namespace {

/// These bound the time that a loop can take to analyse.
constexpr size_t kMostWrites = 32;
constexpr unsigned kLongestChain = 16;

bool isRegionMask(const Value *value) {
  return verifier::loadedMember(*value) == offsetof(abi::Context, tagMask);
}

/// Whether `load` reads from a place that is mapped whatever the checks before it would find.
bool needsNoCheck(LoadInst &load) {
  if (!isInSpace(load, Space::Shadow))
    return isInSpace(load, Space::Masks) || isInSpace(load, Space::Context);
  Value *left = nullptr;
  Value *right = nullptr;
  return match(Displaced(load.getPointerOperand(), load.getDataLayout()).base,
               m_PtrAdd(m_Value(), m_LShr(m_And(m_Value(left), m_Value(right)), m_One()))) &&
         (isRegionMask(left) || isRegionMask(right));
}

class Hoister {
public:
  Hoister(Loop &loop, AAResults &aliases) : loop_(loop), aliases_(aliases) {
    for (BasicBlock *block : loop.blocks()) {
      for (Instruction &instruction : *block) {
        awaits_ |= mayAwait(instruction);
        if (isCallTo(instruction, kCheck))
          checks_.push_back(cast<CallInst>(&instruction));
        else if (instruction.mayWriteToMemory() && !isInSpace(instruction, Space::Sandbox))
          writes_.push_back(&instruction);
      }
    }
  }

  void run() {
    if (awaits_ || writes_.size() > kMostWrites)
      return;
    for (const CallInst *check : checks_) {
      SmallSetVector<Instruction *, 8> chain;
      if (!collect(CheckCall::of(*check).tag, chain, 0))
        continue;
      for (Instruction *link : chain) {
        link->moveBefore(loop_.getLoopPreheader()->getTerminator()->getIterator());
        link->dropPoisonGeneratingAnnotations();
        link->updateLocationAfterHoist();
      }
    }
  }

private:
  /// Adds what computes `value` to `chain`, operands first, if all of it can run before the loop.
  bool collect(Value *value, SmallSetVector<Instruction *, 8> &chain, unsigned depth) {
    auto *link = dyn_cast<Instruction>(value);
    if (!link || !loop_.contains(link) || chain.contains(link))
      return true;
    if (depth == kLongestChain || !isMovable(*link) ||
        !all_of(link->operands(), [&](Value *each) { return collect(each, chain, depth + 1); }))
      return false;
    chain.insert(link);
    return true;
  }

  bool isMovable(Instruction &link) {
    auto *load = dyn_cast<LoadInst>(&link);
    if (!load)
      return !link.mayReadFromMemory() && isSafeToSpeculativelyExecute(&link);
    return load->isSimple() && needsNoCheck(*load) && none_of(writes_, [&](Instruction *write) {
             return isModSet(aliases_.getModRefInfo(write, MemoryLocation::get(load)));
           });
  }

  Loop &loop_;
  AAResults &aliases_;
  SmallVector<CallInst *> checks_;
  SmallVector<Instruction *> writes_;
  /// Whether another thread may store a pointer while the loop waits for it.
  bool awaits_ = false;
};

} // namespace

PreservedAnalyses HoistTags::run(Function &function, FunctionAnalysisManager &analyses) {
  for (Loop *loop : analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder())
    if (loop->getLoopPreheader())
      Hoister(*loop, analyses.getResult<AAManager>(function)).run();
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

} // namespace cheri::compiler
