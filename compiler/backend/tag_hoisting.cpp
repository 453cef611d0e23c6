#include "backend/tag_hoisting.h"

#include "capabilities/accesses.h"
#include "capabilities/machine_builder.h"
#include "support/builtins.h"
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
    return isInSpace(load, Space::Context);
  Value *shadow = Displaced(load.getPointerOperand(), load.getDataLayout()).base;
  Value *left = nullptr;
  Value *right = nullptr;
  return isCallTo(*shadow, kShadowOf) ||
         (match(shadow,
                m_PtrAdd(m_Value(), m_LShr(m_And(m_Value(left), m_Value(right)), m_One()))) &&
          (isRegionMask(left) || isRegionMask(right)));
}

/// For a call of `kShadowOf` that now comes before its check, and so before its capability is
/// valid.
void withdrawClaim(CallInst &call) {
  call.setArgOperand(verifier::kIsCheckedOperand, ConstantInt::getFalse(call.getContext()));
  call.setMemoryEffects(MemoryEffects::readOnly());
}

class Hoister {
public:
  Hoister(Loop &loop, AAResults &aliases) : loop_(loop), aliases_(aliases) {
    for (BasicBlock *block : loop.blocks()) {
      for (Instruction &instruction : *block) {
        awaits_ |= mayAwait(instruction);
        if (isCallTo(instruction, kCheck))
          tags_.push_back(CheckCall::of(cast<CallInst>(instruction)).tag);
        else if (isCallTo(instruction, kShadowOf))
          shadows_.push_back(&instruction);
        else if (instruction.mayWriteToMemory() && !isInSpace(instruction, Space::Sandbox))
          writes_.push_back(&instruction);
      }
    }
  }

  void run() {
    if (awaits_ || writes_.size() > kMostWrites)
      return;
    const bool calls = any_of(writes_, [](const Instruction *write) {
      return isa<CallInst>(write) && callsSandboxedCode(*cast<CallInst>(write));
    });
    // Across a call, a place in the shadow would only be spilled.
    if (calls)
      shadows_.clear();
    for (Value *wanted : concat<Value *>(tags_, shadows_)) {
      SmallSetVector<Instruction *, 8> chain;
      if (!collect(wanted, chain, 0))
        continue;
      for (Instruction *link : chain) {
        link->moveBefore(loop_.getLoopPreheader()->getTerminator()->getIterator());
        link->dropPoisonGeneratingAnnotations();
        link->updateLocationAfterHoist();
        if (isCallTo(*link, kShadowOf))
          withdrawClaim(*cast<CallInst>(link));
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
    // A store of a tag changes only the answer that goes by whether the block has had one.
    if (isCallTo(link, kShadowOf))
      return none_of(writes_, [&](const Instruction *write) {
        return isInSpace(*write, Space::Masks) ||
               (cast<CallInst>(link).hasFnAttr(kOftenData) && !isInSpace(*write, Space::Context));
      });
    auto *load = dyn_cast<LoadInst>(&link);
    if (!load)
      return !link.mayReadFromMemory() && isSafeToSpeculativelyExecute(&link);
    return load->isSimple() && needsNoCheck(*load) && none_of(writes_, [&](Instruction *write) {
             return isModSet(aliases_.getModRefInfo(write, MemoryLocation::get(load)));
           });
  }

  Loop &loop_;
  AAResults &aliases_;
  /// The tags that its checks use, and its calls of `kShadowOf`.
  SmallVector<Value *> tags_;
  SmallVector<Value *> shadows_;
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
