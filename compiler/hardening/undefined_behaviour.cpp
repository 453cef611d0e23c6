#include "hardening/undefined_behaviour.h"

#include "frontend/frontend.h"
#include "hardening/instruction_sets.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Keeps the attributes that only steer optimisation or choose instructions.
AttributeList hintsOf(AttributeList attributes, LLVMContext &context) {
  AttrBuilder hints(context);
  for (const Attribute attribute : attributes.getFnAttrs())
    if (attribute.isStringAttribute()
            ? is_contained({"target-features", "no-trapping-math", "call-inline-cost"},
                           attribute.getKindAsString())
            : is_contained({Attribute::NoInline, Attribute::AlwaysInline, Attribute::InlineHint,
                            Attribute::Cold, Attribute::Hot},
                           attribute.getKindAsEnum()))
      hints.addAttribute(attribute);
  return AttributeList::get(context, AttributeList::FunctionIndex, hints);
}

void stripCall(CallBase &call) {
  // Alignment tells a copy of structures from a copy of bytes. No instruction will depend on it.
  auto *copy = dyn_cast<MemTransferInst>(&call);
  const MaybeAlign to = copy ? copy->getDestAlign() : MaybeAlign();
  const MaybeAlign from = copy ? copy->getSourceAlign() : MaybeAlign();
  call.setAttributes(hintsOf(call.getAttributes(), call.getContext()));
  if (copy) {
    copy->setDestAlignment(to);
    copy->setSourceAlignment(from);
  }
  if (classifyAssembly(call) == Assembly::Opaque)
    call.setDoesNotAccessMemory();
  if (!callsSandboxedCode(call) && !isCallTo(call, kUnwind))
    call.setDoesNotThrow();
  call.setCallingConv(CallingConv::C);
  if (auto *plain = dyn_cast<CallInst>(&call))
    plain->setTailCallKind(CallInst::TCK_None);
}

Constant *withoutUndef(Constant *constant) {
  if (isa<UndefValue>(constant))
    return Constant::getNullValue(constant->getType());
  if (!isa<ConstantAggregate, ConstantExpr>(constant))
    return constant;
  SmallVector<Constant *> parts;
  for (Value *part : constant->operands())
    parts.push_back(withoutUndef(cast<Constant>(part)));
  if (auto *address = dyn_cast<GEPOperator>(constant))
    return ConstantExpr::getGetElementPtr(address->getSourceElementType(), parts.front(),
                                          ArrayRef(parts).drop_front());
  if (auto *expression = dyn_cast<ConstantExpr>(constant))
    return Instruction::isBinaryOp(expression->getOpcode())
               ? ConstantExpr::get(expression->getOpcode(), parts[0], parts[1])
               : expression->getWithOperands(parts);
  if (auto *type = dyn_cast<StructType>(constant->getType()))
    return ConstantStruct::get(type, parts);
  if (auto *type = dyn_cast<ArrayType>(constant->getType()))
    return ConstantArray::get(type, parts);
  return ConstantVector::get(parts);
}

/// Reduces an operand modulo `limit`, as x86 does with the count of a shift.
void wrapOperand(Instruction &instruction, unsigned index, uint64_t limit) {
  Value *operand = instruction.getOperand(index);
  if (computeConstantRange(operand, false, /*UseInstrInfo=*/false).getUnsignedMax().ult(limit))
    return;
  IRBuilder<> builder(&instruction);
  instruction.setOperand(
      index, isPowerOf2_64(limit)
                 ? builder.CreateAnd(operand, limit - 1)
                 : builder.CreateURem(operand, ConstantInt::get(operand->getType(), limit)));
}

void faultIf(Value *condition, Instruction &before, abi::Check check) {
  IRBuilder<> builder(&before);
  if (auto *known = dyn_cast<Constant>(condition); known && known->isNullValue())
    return;
  if (condition->getType()->isVectorTy())
    condition = builder.CreateOrReduce(condition);
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(condition, &before, /*Unreachable=*/true));
  callFault(builder, check);
}

void guardDivision(Instruction &division) {
  Value *divisor = division.getOperand(1);
  Type *type = divisor->getType();
  faultIf(IRBuilder<>(&division).CreateIsNull(divisor), division, abi::Check::DivisionByZero);
  if (division.getOpcode() == Instruction::UDiv || division.getOpcode() == Instruction::URem)
    return;
  IRBuilder<> builder(&division);
  Value *overflows = builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type));
  if (auto *known = dyn_cast<Constant>(overflows); known && known->isNullValue())
    return;
  Constant *least = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
  faultIf(builder.CreateAnd(overflows, builder.CreateICmpEQ(division.getOperand(0), least)),
          division, abi::Check::DivisionOverflow);
}

void defineIntrinsic(IntrinsicInst &call) {
  IRBuilder<> builder(&call);
  switch (call.getIntrinsicID()) {
  case Intrinsic::ctlz:
  case Intrinsic::cttz:
  case Intrinsic::abs:
    call.setArgOperand(1, builder.getFalse());
    break;
  case Intrinsic::trap:
  case Intrinsic::debugtrap:
  case Intrinsic::ubsantrap:
    callFault(builder, abi::Check::Trap);
    call.eraseFromParent();
    break;
  case Intrinsic::assume:
  case Intrinsic::experimental_noalias_scope_decl:
    call.eraseFromParent();
    break;
  default:
    break;
  }
}

void define(Instruction &instruction) {
  IRBuilder<> builder(&instruction);
  if (instruction.isShift()) {
    wrapOperand(instruction, 1, instruction.getType()->getScalarSizeInBits());
  } else if (instruction.isIntDivRem()) {
    guardDivision(instruction);
  } else if (isa<ExtractElementInst, InsertElementInst>(instruction)) {
    wrapOperand(instruction, instruction.getNumOperands() - 1,
                cast<FixedVectorType>(instruction.getOperand(0)->getType())->getNumElements());
  } else if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    SmallVector<int> lanes(shuffle->getShuffleMask());
    llvm::replace(lanes, PoisonMaskElem, 0);
    shuffle->setShuffleMask(lanes);
  } else if (isa<FPToSIInst, FPToUIInst>(instruction)) {
    replace(instruction, builder.CreateFreeze(builder.Insert(instruction.clone())));
  } else if (isa<UnreachableInst>(instruction)) {
    if (!instruction.getPrevNode() || !isCallTo(*instruction.getPrevNode(), kFault))
      callFault(builder, abi::Check::Unreachable);
  } else if (auto *call = dyn_cast<IntrinsicInst>(&instruction)) {
    defineIntrinsic(*call);
  }
}

bool isLocalOf(const Value *address, function_ref<bool(const Type *)> matches) {
  const auto *local = dyn_cast<AllocaInst>(address);
  return local && matches(local->getAllocatedType());
}

/// `memcpy(&pointer, &integer, 8)` is how careful C spells a cast.
bool isCast(const MemTransferInst &copy) {
  const auto *length = dyn_cast<ConstantInt>(copy.getLength());
  return length && length->equalsInt(8) &&
         isLocalOf(copy.getRawDest(), [](const Type *type) { return type->isPointerTy(); }) &&
         isLocalOf(copy.getRawSource(), [](const Type *type) { return type->isIntegerTy(64); });
}

} // namespace

void stripPromises(Function &function, Stage stage) {
  function.setAttributes(hintsOf(function.getAttributes(), function.getContext()));
  restrictInstructionSets(function);
  function.setCallingConv(CallingConv::C);
  function.addFnAttr(Attribute::NullPointerIsValid);
  // Endless recursion stays a fault instead of becoming an endless loop, and reports keep frames.
  function.addFnAttr("disable-tail-calls", "true");

  // This keeps LLVM from patching up a call that has the wrong signature.
  if (stage == Stage::BeforeOptimisation)
    function.addFnAttr("thunk");

  SmallVector<unsigned> hints{LLVMContext::MD_tbaa, LLVMContext::MD_tbaa_struct,
                              LLVMContext::MD_prof, LLVMContext::MD_unpredictable};
  if (stage == Stage::BeforeOptimisation)
    hints.push_back(LLVMContext::MD_loop);
  for (Instruction &instruction : instructions(function)) {
    instruction.dropUnknownNonDebugMetadata(hints);
    if (stage == Stage::BeforeInstrumentation || !isa<BinaryOperator>(instruction))
      instruction.dropPoisonGeneratingFlags();
    if (auto *call = dyn_cast<CallBase>(&instruction))
      stripCall(*call);
  }
}

void defineBehaviour(Function &function) {
  for (Instruction *instruction : all(function)) {
    for (Use &operand : instruction->operands())
      if (auto *constant = dyn_cast<Constant>(operand))
        operand = withoutUndef(constant);
    define(*instruction);
  }
}

void withdrawInferences(Function &function) {
  for (Instruction *instruction : all(function)) {
    instruction->dropPoisonGeneratingAnnotations();
    for (Use &operand : instruction->operands())
      if (auto *constant = dyn_cast<Constant>(operand))
        operand = withoutUndef(constant);
    if (isa<ShuffleVectorInst, IntrinsicInst>(instruction))
      define(*instruction);
  }
}

void markExplicitCasts(Function &function) {
  for (Instruction *instruction : all(function)) {
    IRBuilder<> builder(instruction);
    const auto cast = [&](Value *integer) {
      return callBuiltin(builder, kCast, builder.getPtrTy(),
                         builder.CreateZExtOrTrunc(integer, builder.getInt64Ty()));
    };
    if (isa<IntToPtrInst>(instruction) && instruction->getType()->isPointerTy()) {
      replace(*instruction, cast(instruction->getOperand(0)));
    } else if (auto *copy = dyn_cast<MemTransferInst>(instruction); copy && isCast(*copy)) {
      builder.CreateStore(cast(builder.CreateLoad(builder.getInt64Ty(), copy->getRawSource())),
                          copy->getRawDest());
      copy->eraseFromParent();
    }
  }
}

} // namespace cheri::compiler
