#include "backend/restored_checks.h"

#include "capabilities/accesses.h"
#include "capabilities/machine_builder.h"
#include "support/builtins.h"
#include "support/ir.h"
#include "support/objects.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kRestored = "cheri.restored";
constexpr unsigned kLongestRun = 256;
constexpr uint32_t kSite = ClassTables::kImpossibleSite;

/// The size of the frame, the globals or the constant that begins at `start`.
std::optional<uint64_t> sizeOfArea(Value *start, const verifier::Program &program) {
  if (verifier::loadedMember(*start) == offsetof(abi::Context, data))
    return program.number(offsetof(abi::Class, data.size));
  if (verifier::loadedMember(*start) == offsetof(abi::Context, threadLocals))
    return program.number(offsetof(abi::Class, threadLocals.size));
  Value *top = nullptr;
  const APInt *step = nullptr;
  const auto lowered = m_Add(m_Value(top), m_APInt(step));
  if (match(start, m_IntToPtr(m_CombineOr(lowered, m_And(lowered, m_NegatedPower2())))) &&
      verifier::loadedMember(*top) == offsetof(abi::Context, stackPointer))
    return (-*step).getZExtValue();
  return objectSize(*start);
}

/// The test in front of the innermost loop without checks that `block` may be in.
BasicBlock *testAbove(BasicBlock &block, const DominatorTree &dominators,
                      const DenseMap<BasicBlock *, SmallVector<CallInst *>> &tests) {
  const DomTreeNode *node = dominators.getNode(&block)->getIDom();
  while (node && !tests.contains(node->getBlock()))
    node = node->getIDom();
  return node ? node->getBlock() : nullptr;
}

class Restorer {
public:
  Restorer(Function &function, const verifier::Program &program)
      : function_(function), program_(program), dominators_(function), provenance_(function) {
    for (CallInst *call : all<CallInst>(function)) {
      if (isCallTo(*call, kCheck))
        addWitness(*call, call->getArgOperand(2), call->getArgOperand(1));
      if (!isCallTo(*call, kMaySkipChecks))
        continue;
      addWitness(*call, call->getArgOperand(1), call->getArgOperand(2));
      SmallSetVector<User *, 8> users(from_range, call->users());
      for (size_t index = 0; index < users.size(); ++index) {
        if (auto *branch = dyn_cast<BranchInst>(users[index]))
          tests_[branch->getParent()].push_back(call);
        else if (users[index]->getType()->isIntegerTy(1))
          users.insert_range(users[index]->users());
      }
    }
  }

  /// Decides what to do, and changes nothing that a later decision depends on.
  bool plan(Instruction &rejected) {
    if (auto *choice = dyn_cast<SwitchInst>(&rejected)) {
      switches_.push_back(choice);
      return true;
    }
    if (auto *call = dyn_cast<CallInst>(&rejected);
        call && (isCallTo(*call, kShadowOf) || verifier::storesTags(*call)) &&
        verifier::claimsCheck(*call)) {
      call->setArgOperand(verifier::kIsCheckedOperand, ConstantInt::getFalse(call->getContext()));
      return true;
    }
    BasicBlock *test = testAbove(*rejected.getParent(), dominators_, tests_);
    if (!rejected.hasMetadata(kRestored)) {
      rejected.setMetadata(kRestored, MDNode::get(rejected.getContext(), {}));
      if (count_if(accessesOf(rejected), [&](const Access &each) { return planCheck(each); }) != 0)
        return true;
    }
    if (test)
      loops_.insert(tests_[test].front());
    return test;
  }

  void apply() {
    for (const auto &[place, check] : checks_)
      MachineBuilder(check.first)
          .check(std::get<1>(place), std::get<2>(place), check.second, kSite);
    for (const auto &[access, start, size] : inAreas_) {
      MachineBuilder builder(access.instruction());
      Value *offset = builder.CreateSub(builder.toWord(access.pointer()), builder.toWord(start));
      builder.faultIf(builder.CreateICmpUGT(offset, builder.getInt64(size - access.size)), kSite);
    }
    for (SwitchInst *choice : switches_)
      MachineBuilder(choice->getDefaultDest()->getTerminator()).fault(kSite);
    if (checks_.empty())
      shutOffLoops();
  }

private:
  bool planCheck(const Access &access) {
    Value *root = provenance_.rootOf(access.pointer());
    Value *start = getUnderlyingObject(root);
    if (access.size == 0)
      return false;
    if (const std::optional<uint64_t> size = sizeOfArea(start, program_); size >= access.size) {
      inAreas_.emplace_back(access, start, *size);
      return true;
    }
    Value *tag = tagOf(root, *access.instruction());
    if (tag)
      addToCheck(access, tag);
    return tag;
  }

  void addWitness(CallInst &call, Value *pointer, Value *tag) {
    Value *root = provenance_.rootOf(pointer);
    witnesses_[root].emplace_back(&call, tag);
    // The optimiser takes a pointer that is accessed not to be null, and so skips such a choice.
    if (Value *other = nullptr;
        isCallTo(call, kCheck) && match(root, m_c_Select(m_Zero(), m_Value(other))))
      witnesses_[provenance_.rootOf(other)].emplace_back(&call, tag);
  }

  /// The tag that all earlier checks off `root` agree on.
  Value *tagOf(Value *root, Instruction &access) {
    SmallSetVector<Value *, 2> tags;
    for (const auto &[call, tag] : witnesses_[root])
      if (dominators_.dominates(call, &access))
        tags.insert(tag);
    return tags.size() == 1 ? tags.front() : nullptr;
  }

  /// Accesses off one address share a check, unless a call parts them.
  void addToCheck(const Access &access, Value *tag) {
    Instruction *instruction = access.instruction();
    const Displaced address(access.pointer(), function_.getDataLayout());
    Instruction *start = instruction;
    for (unsigned step = 0; step < kLongestRun && start->getPrevNode(); ++step) {
      if (const auto *call = dyn_cast<CallInst>(start->getPrevNode());
          call && callsSandboxedCode(*call))
        break;
      start = start->getPrevNode();
    }
    auto &[first, bounds] = checks_[{start, tag, address.base}];
    if (!first || instruction->comesBefore(first))
      first = instruction;
    bounds.first = std::min(bounds.first.value_or(address.offset), address.offset);
    std::optional<int64_t> &end = access.isStore ? bounds.storeEnd : bounds.loadEnd;
    end = std::max(end, std::optional(address.offset + access.size));
  }

  void shutOffLoops() {
    for (CallInst *call : loops_)
      replaceAndRecursivelySimplify(call, ConstantInt::getFalse(function_.getContext()));
    for (BasicBlock &block : function_)
      ConstantFoldTerminator(&block, /*DeleteDeadConditions=*/true);
    EliminateUnreachableBlocks(function_);
  }

  Function &function_;
  const verifier::Program &program_;
  const DominatorTree dominators_;
  const Provenance provenance_;
  /// The calls of `kMaySkipChecks`, by the blocks whose branches they steer.
  DenseMap<BasicBlock *, SmallVector<CallInst *>> tests_;
  /// The calls that tell the tag of each root.
  DenseMap<Value *, SmallVector<std::pair<CallInst *, Value *>, 1>> witnesses_;

  MapVector<std::tuple<Instruction *, Value *, Value *>, std::pair<Instruction *, Bounds>> checks_;
  SmallVector<std::tuple<Access, Value *, uint64_t>> inAreas_;
  SmallVector<SwitchInst *> switches_;
  SmallSetVector<CallInst *, 4> loops_;
};

} // namespace

bool restoreChecks(Function &function, ArrayRef<Instruction *> rejected,
                   const verifier::Program &program) {
  Restorer restorer(function, program);
  // What cannot be helped may still be a consequence of what can.
  if (count_if(rejected, [&](Instruction *each) { return restorer.plan(*each); }) == 0)
    return false;
  restorer.apply();
  return true;
}

} // namespace cheri::compiler
