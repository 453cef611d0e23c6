#include "hardening/concealment.h"

#include "hardening/whole_words.h"
#include "lowering/member_bounds.h"
#include "support/builtins.h"
#include "support/ir.h"
#include "support/objects.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr StringLiteral kConcealedConstant = "cheri-constant";

/// How many bytes `use` accesses through its pointer. Empty if unknown, or if it is no access.
std::optional<uint64_t> accessSize(const Use &use, bool writable) {
  const auto *user = dyn_cast<Instruction>(use.getUser());
  if (!user)
    return std::nullopt;
  if (user->isLifetimeStartOrEnd() || isa<ICmpInst>(user) || isCallTo(*user, kPin))
    return 0;
  if (isa<LoadInst>(user) || (writable && isa<StoreInst>(user) && use.getOperandNo() == 1))
    return user->getDataLayout().getTypeStoreSize(getLoadStoreType(user));
  if (const auto *block = dyn_cast<MemIntrinsic>(user);
      block && (writable || use.getOperandNo() == 1))
    if (const auto *length = dyn_cast<ConstantInt>(block->getLength()))
      return length->getZExtValue();
  return std::nullopt;
}

/// The accesses of `object`, if its address goes nowhere else and their offsets are constant and
/// valid.
std::optional<SmallVector<Slice>> safeAccesses(const Value &object, const DataLayout &layout,
                                               bool writable) {
  const std::optional<uint64_t> size = objectSize(object);
  if (!size)
    return std::nullopt;
  SmallVector<Slice> slices;
  DenseMap<const Value *, int64_t> offsets{{&object, 0}};
  SmallVector<const Value *> pending{&object};
  while (!pending.empty()) {
    const Value *pointer = pending.pop_back_val();
    for (const Use &use : pointer->uses()) {
      APInt offset(64, offsets[pointer], /*isSigned=*/true);
      const User *user = use.getUser();
      const auto *step = dyn_cast<GEPOperator>(user);
      if (step ? step->accumulateConstantOffset(layout, offset) : isa<PHINode, SelectInst>(user)) {
        const auto [known, isNew] = offsets.try_emplace(user, offset.getSExtValue());
        if (isNew)
          pending.push_back(user);
        else if (known->second != offset.getSExtValue())
          return std::nullopt;
      } else if (const std::optional<uint64_t> bytes = accessSize(use, writable);
                 !bytes || !fits(offset.getSExtValue(), *bytes, *size)) {
        return std::nullopt;
      } else if (*bytes != 0) {
        slices.push_back({&use, offset.getZExtValue(), offset.getZExtValue() + *bytes});
      }
    }
  }
  return slices;
}

SmallVector<Instruction *> markersOf(AllocaInst &local, Intrinsic::ID marker) {
  SmallVector<Instruction *> markers;
  for (User *user : local.users())
    if (auto *call = dyn_cast<IntrinsicInst>(user); call && call->getIntrinsicID() == marker)
      markers.push_back(call);
  return markers;
}

void pin(AllocaInst &local, Instruction *before) {
  IRBuilder<> builder(before);
  callBuiltin(builder, kPin, builder.getVoidTy(), &local);
}

void zero(AllocaInst &local, Instruction *before, bool promotable) {
  IRBuilder<> builder(before);
  if (promotable) {
    builder.CreateStore(Constant::getNullValue(local.getAllocatedType()), &local);
    return;
  }
  Value *count = builder.CreateZExtOrTrunc(local.getArraySize(), builder.getInt64Ty());
  const uint64_t each = local.getDataLayout().getTypeAllocSize(local.getAllocatedType());
  builder.CreateMemSet(&local, builder.getInt8(0), builder.CreateMul(count, builder.getInt64(each)),
                       local.getAlign());
}

/// A variable-length array has no last moment at which to pin it, and never becomes safe.
void concealDynamic(AllocaInst &local) {
  zero(local, local.getNextNode(), /*promotable=*/false);
  IRBuilder<> builder(local.getNextNode());
  CallInst *concealed = callBuiltin(builder, kConcealed, local.getType(), &local);
  local.replaceUsesWithIf(concealed, [&](Use &use) {
    return use.getUser() != concealed && !cast<Instruction>(use.getUser())->isLifetimeStartOrEnd();
  });
}

/// At -O0 the user expects a load to fault even if its value is never used.
void keepLoads(Function &function) {
  const DataLayout &layout = function.getDataLayout();
  for (LoadInst *load : all<LoadInst>(function)) {
    const Displaced address(load->getPointerOperand(), layout);
    const std::optional<uint64_t> size = objectSize(*address.base);
    if (!size || !fits(address.offset, layout.getTypeStoreSize(load->getType()), *size))
      load->setVolatile(true);
  }
}

/// Gathers the fixed-size locals at the top, and returns the first instruction after them.
Instruction *gatherLocals(Function &function) {
  Instruction *body = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  for (AllocaInst *local : all<AllocaInst>(function))
    if (local->isStaticAlloca())
      local->moveBefore(function.getEntryBlock().begin());
  while (body->getPrevNode() && !objectSize(*body->getPrevNode()))
    body = body->getPrevNode();
  return body;
}

Constant *foldLoad(LoadInst &load) {
  const DataLayout &layout = load.getDataLayout();
  const Displaced address(load.getPointerOperand(), layout);
  auto *global = dyn_cast<GlobalVariable>(address.base);
  if (!global || !global->hasAttribute(kConcealedConstant) || !load.isSimple() ||
      !fits(address.offset, layout.getTypeStoreSize(load.getType()), *objectSize(*global)))
    return nullptr;
  return ConstantFoldLoadFromConst(global->getInitializer(), load.getType(),
                                   APInt(64, address.offset), layout);
}

Value *foldCast(CallInst &cast) {
  Value *integer = cast.getArgOperand(0);
  if (auto *pointer = dyn_cast<PtrToIntOperator>(integer))
    return pointer->getPointerOperand();
  auto *constant = dyn_cast<ConstantInt>(integer);
  return constant ? ConstantExpr::getIntToPtr(constant, cast.getType()) : nullptr;
}

bool foldConstants(Function &function) {
  bool changed = false;
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    Value *folded = nullptr;
    if (auto *load = dyn_cast<LoadInst>(&instruction))
      folded = foldLoad(*load);
    else if (isCallTo(instruction, kCast))
      folded = foldCast(cast<CallInst>(instruction));
    if (folded) {
      replace(instruction, folded);
      changed = true;
    }
  }
  return changed;
}

bool unpinSafeLocals(Function &function) {
  bool changed = false;
  for (Instruction &local : function.getEntryBlock()) {
    if (!isa<AllocaInst>(local))
      continue;
    SmallVector<User *> pins(local.users());
    erase_if(pins, [](User *user) { return !isCallTo(*user, kPin); });
    const auto slices = pins.empty()
                            ? std::nullopt
                            : safeAccesses(local, function.getDataLayout(), /*writable=*/true);
    if (!slices ||
        !keepWordsWhole(cast<AllocaInst>(local), *slices, *cast<Instruction>(pins.front())))
      continue;
    for (User *call : pins)
      cast<Instruction>(call)->eraseFromParent();
    changed = true;
  }
  return changed;
}

} // namespace

void concealLocals(Function &function) {
  SmallVector<Instruction *> returns;
  SmallVector<Instruction *> lastCalls;
  for (BasicBlock &block : function) {
    Instruction *end = block.getTerminator();
    if (isa<ReturnInst>(end))
      returns.push_back(end);
    else if (isa<UnreachableInst>(end) && isa_and_nonnull<CallInst>(end->getPrevNode()))
      lastCalls.push_back(end->getPrevNode());
  }

  Instruction *body = IRBuilder<>(gatherLocals(function)).CreateIntrinsic(Intrinsic::donothing, {});
  SmallVector<AllocaInst *> promotable;
  for (AllocaInst *local : all<AllocaInst>(function)) {
    if (!local->isStaticAlloca()) {
      concealDynamic(*local);
      continue;
    }
    const bool simple = isAllocaPromotable(local) && !local->isArrayAllocation() &&
                        !local->getAllocatedType()->isAggregateType();
    SmallVector<Instruction *> births = markersOf(*local, Intrinsic::lifetime_start);
    SmallVector<Instruction *> deaths = markersOf(*local, Intrinsic::lifetime_end);
    if (births.empty())
      births.push_back(body);
    if (deaths.empty())
      deaths = returns;
    if (local->getAllocatedType()->isAggregateType())
      append_range(deaths, lastCalls);

    for (Instruction *birth : births) {
      zero(*local, birth->getNextNode(), simple);
      if (!simple)
        pin(*local, birth->getNextNode());
    }
    if (simple)
      promotable.push_back(local);
    else
      for (Instruction *death : deaths)
        pin(*local, death);
  }
  body->eraseFromParent();
  DominatorTree dominators(function);
  PromoteMemToReg(promotable, dominators);
  if (function.hasOptNone())
    keepLoads(function);
}

void concealGlobals(Module &module) {
  for (GlobalVariable &global : module.globals()) {
    global.removeDeadConstantUsers();
    if (global.isDeclaration() ||
        safeAccesses(global, module.getDataLayout(), !global.isConstant()))
      continue;
    if (global.isConstant())
      global.addAttribute(kConcealedConstant);
    if (!global.hasName())
      global.setName("constant");
    global.setConstant(false);
    global.setLinkage(GlobalValue::ExternalLinkage);
  }
}

PreservedAnalyses RevealPass::run(Function &function, FunctionAnalysisManager &analyses) {
  PreservedAnalyses preserved = PreservedAnalyses::all();
  const auto noteChange = [&] {
    preserved.intersect(PreservedAnalyses::allInSet<CFGAnalyses>());
    analyses.invalidate(function, preserved);
  };
  if (checkMemberAccesses(function)) {
    preserved = PreservedAnalyses::none();
    noteChange();
  }
  if (foldConstants(function))
    noteChange();
  // Promoting one local can make another safe, whose address it held.
  while (unpinSafeLocals(function)) {
    noteChange();
    analyses.invalidate(function, SROAPass(SROAOptions::PreserveCFG).run(function, analyses));
  }
  return preserved;
}

void revealEverything(Module &module) {
  for (GlobalVariable &global : module.globals()) {
    if (global.hasAttribute(kConcealedConstant))
      global.setConstant(true);
    if (!global.isDeclaration())
      global.setLinkage(GlobalValue::InternalLinkage);
  }
  for (const StringRef name : {kPin, kConcealed})
    if (Function *builtin = module.getFunction(name))
      for (User *call : make_early_inc_range(builtin->users()))
        replace(*cast<Instruction>(call), call->getOperand(0));
}

} // namespace cheri::compiler
