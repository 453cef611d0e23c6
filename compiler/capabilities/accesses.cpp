#include "capabilities/accesses.h"

#include "support/builtins.h"
#include "support/caution.h"
#include "support/ir.h"
#include "support/objects.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IntrinsicsX86.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Sizes and displacements stay below this, so that their sums cannot overflow.
constexpr uint64_t kLargestFixedSize = 1 << 29;

constexpr StringLiteral kHarmless = "cheri-harmless";

Access accessOf(Use &address, Value *length, bool isStore) {
  const auto *known = dyn_cast<ConstantInt>(length);
  const bool fixed = known && known->getValue().ule(kLargestFixedSize);
  return {&address, fixed ? static_cast<uint32_t>(known->getZExtValue()) : 0, length, isStore};
}

} // namespace

SmallVector<Access, 2> accessesOf(Instruction &instruction) {
  const auto access = [&](unsigned operand, Type *type, bool isStore) {
    const uint64_t size = instruction.getDataLayout().getTypeStoreSize(type);
    return accessOf(instruction.getOperandUse(operand),
                    ConstantInt::get(Type::getInt64Ty(type->getContext()), size), isStore);
  };
  if (isa<LoadInst>(instruction)) {
    const Access load = access(0, instruction.getType(), false);
    // The only atomic load of 16 bytes that every processor has is a compare-and-exchange.
    if (instruction.isAtomic() && load.size > 8)
      return {load, access(0, instruction.getType(), true)};
    return {load};
  }
  if (isa<StoreInst>(instruction))
    return {access(1, instruction.getOperand(0)->getType(), true)};
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    Type *type = instruction.getOperand(1)->getType();
    return {access(0, type, false), access(0, type, true)};
  }
  SmallVector<Access, 2> accesses;
  if (auto *copy = dyn_cast<MemTransferInst>(&instruction))
    accesses.push_back(accessOf(copy->getRawSourceUse(), copy->getLength(), false));
  if (auto *block = dyn_cast<MemIntrinsic>(&instruction))
    accesses.push_back(accessOf(block->getRawDestUse(), block->getLength(), true));
  return accesses;
}

void markHarmlessCalls(Module &module) {
  // A function's own locals come and go, but its callers cannot have checked those.
  const auto mark = [](Function &callee, bool harmless) {
    SmallVector<Function *> callers;
    for (User *user : callee.users()) {
      auto *call = dyn_cast<CallBase>(user);
      if (!call || directCallee(*call) != &callee)
        continue;
      if (harmless)
        call->addFnAttr(Attribute::get(callee.getContext(), kHarmless));
      else
        call->removeFnAttr(kHarmless);
      callers.push_back(call->getFunction());
    }
    return callers;
  };
  for (Function *function : definitions(module))
    mark(*function, true);
  SmallSetVector<Function *, 32> revoking;
  for (Function *function : definitions(module))
    if (any_of(instructions(*function), mayRevoke))
      revoking.insert(function);
  for (size_t index = 0; index < revoking.size(); ++index)
    revoking.insert_range(mark(*revoking[index], false));
}

bool synchronises(const Instruction &instruction) {
  if (const auto *fence = dyn_cast<FenceInst>(&instruction))
    return fence->getOrdering() != AtomicOrdering::Release;
  if (const auto *call = dyn_cast<IntrinsicInst>(&instruction))
    return is_contained({Intrinsic::x86_sse2_mfence, Intrinsic::x86_sse2_lfence,
                         Intrinsic::x86_sse_sfence, Intrinsic::x86_sse2_pause},
                        call->getIntrinsicID());
  return instruction.isAtomic();
}

bool mayAwait(const Instruction &instruction) {
  return synchronises(instruction) || (isa<LoadInst>(instruction) && instruction.isVolatile());
}

bool mayRevoke(const Instruction &instruction) {
  // Another thread may have freed a block and then said so.
  if (synchronises(instruction))
    return true;
  if (const auto *call = dyn_cast<CallBase>(&instruction))
    return (callsSandboxedCode(*call) && !call->getAttributes().hasFnAttr(kHarmless)) ||
           isHostCall(*call) || call->getIntrinsicID() == Intrinsic::stackrestore;
  return false;
}

bool isStaticallyInBounds(const Access &access, const Provenance &provenance,
                          ScalarEvolution &evolution) {
  Value *object = provenance.rootOf(access.pointer());
  const std::optional<uint64_t> size = objectSize(*object);
  const auto *global = dyn_cast<GlobalVariable>(object);
  // An atomic's two accesses share an operand, so neither is proven unless the store is.
  const bool stores = any_of(accessesOf(*access.instruction()), [&](const Access &other) {
    return other.address == access.address && other.isStore;
  });
  if (!size || access.size == 0 || (stores && global && global->isConstant()))
    return false;
  const SCEV *address = evolution.getSCEV(access.pointer());
  if (evolution.getPointerBase(address) != evolution.getSCEV(object))
    return false;
  const Function &function = *access.instruction()->getFunction();
  if (cautionOf(function) != Caution::None &&
      Displaced(access.pointer(), function.getDataLayout()).base != object)
    return false;
  // A loop whose exit is mispredicted runs past its trip count.
  if (speculationOf(function) != Speculation::Ignore && evolution.containsAddRecurrence(address))
    return false;
  const APInt offset = evolution.getUnsignedRangeMax(evolution.removePointerBase(address));
  return fits(offset.getSExtValue(), access.size, *size);
}

SmallVector<const Use *> usesOfTag(const Value &object, const ProvenAccesses &proven) {
  SmallVector<const Use *> found;
  SmallVector<const Value *> pending{&object};
  while (!pending.empty()) {
    for (const Use &use : pending.pop_back_val()->uses()) {
      const User *user = use.getUser();
      if (isa<GetElementPtrInst>(user))
        pending.push_back(user);
      else if (!proven.contains(&use) && !isa<LifetimeIntrinsic, ICmpInst>(user))
        found.push_back(&use);
    }
  }
  return found;
}

bool isTight(const Loop &loop) {
  return none_of(loop.blocks(), [](const BasicBlock *block) {
    return any_of(*block, [](const Instruction &instruction) {
      const auto *call = dyn_cast<CallBase>(&instruction);
      return mayRevoke(instruction) || (call && callsSandboxedCode(*call));
    });
  });
}

} // namespace cheri::compiler
