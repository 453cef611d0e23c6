// Arguments that the x86-64 ABI passes on the native stack, where no capability may reach.
#include "lowering/lowering.h"
#include "support/builtins.h"
#include "support/ir.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr uint64_t kSlotSize = 8;

// The ABI's register save area: the integer registers, and then the vector registers.
constexpr uint32_t kIntegerRegistersEnd = 48;
constexpr uint32_t kVectorRegistersEnd = 176;
constexpr uint32_t kVectorSize = 16;
constexpr uint64_t kVaListSize = 24;

// A variadic function gets a pointer to its overflow area, with which the caller's buffer ends. In
// front of that lie the first two fields of its va_list and, unless those say that the registers
// are used up, a register save area. That loses the arguments' order, which sysroot/jni/glue.cpp
// needs, so a pointer to a second overflow area with all of them comes between.
constexpr int64_t kCountersOffset = -8;
constexpr int64_t kInOrderOffset = -16;
constexpr int64_t kRegistersOffset = -192;

constexpr uint64_t counters(uint32_t integers, uint32_t vectors) {
  return (uint64_t{vectors} << 32) | integers;
}
constexpr uint64_t kUsedUp = counters(kIntegerRegistersEnd, kVectorRegistersEnd);

Value *offsetBy(IRBuilder<> &builder, Value *pointer, int64_t offset) {
  return builder.CreateConstGEP1_64(builder.getInt8Ty(), pointer, offset);
}

FunctionType *withBuffer(FunctionType *type) {
  SmallVector<Type *> parameters(type->params());
  parameters.push_back(PointerType::getUnqual(type->getContext()));
  return FunctionType::get(type->getReturnType(), parameters, false);
}

/// An overflow area of no bytes, so that reading an argument from it is out of bounds.
Value *emptyBuffer(IRBuilder<> &builder, Module &module) {
  Type *type = builder.getInt64Ty();
  Constant *buffer = module.getOrInsertGlobal("no variadic arguments", type, [&] {
    return new GlobalVariable(module, type, true, GlobalValue::InternalLinkage,
                              builder.getInt64(kUsedUp), "no variadic arguments");
  });
  return offsetBy(builder, buffer, -kCountersOffset);
}

/// Clang splits a small structure into the words that go in registers, which loses its alignment
/// and its padding. Only such words lack `noundef`. Any other argument can lie in memory instead.
bool needsRegisters(const CallBase &call) {
  return any_of(seq(call.getFunctionType()->getNumParams(), call.arg_size()), [&](unsigned index) {
    return !call.isByValArgument(index) && !call.paramHasAttr(index, Attribute::NoUndef);
  });
}

/// Where the variadic arguments of a call go, counting from the start of its overflow area.
struct Placement {
  SmallDenseMap<unsigned, int64_t> offsets;
  uint32_t firstInteger = kIntegerRegistersEnd;
  uint32_t firstVector = kVectorRegistersEnd;
};

/// Places the arguments that the ABI passes in registers. Those of each class come last in their
/// part of the save area, so that `va_arg` looks for a missing one beyond the overflow area's end.
Placement placeInRegisters(const CallBase &call) {
  struct Class {
    uint64_t free;
    SmallVector<std::pair<unsigned, uint32_t>> sizes;
  };
  Class integers{.free = kIntegerRegistersEnd, .sizes = {}};
  Class vectors{.free = kVectorRegistersEnd - kIntegerRegistersEnd, .sizes = {}};
  for (const unsigned index : seq(call.arg_size())) {
    Type *type = call.getArgOperand(index)->getType();
    const bool isVector = type->isVectorTy() || type->isFloatingPointTy();
    if (call.isByValArgument(index) || type->isX86_FP80Ty() || !(isVector || type->isIntOrPtrTy()))
      continue;
    const bool isVariadic = index >= call.getFunctionType()->getNumParams();
    const uint64_t bytes = call.getDataLayout().getTypeAllocSize(type);
    const uint64_t size = isVector ? kVectorSize : alignTo(bytes, kSlotSize);
    Class &registers = isVector ? vectors : integers;
    if (size > registers.free || (isVariadic && bytes > size))
      continue;
    registers.free -= size;
    if (isVariadic)
      registers.sizes.emplace_back(index, size);
  }

  Placement placement;
  for (const auto &[index, size] : reverse(integers.sizes))
    placement.offsets[index] = kRegistersOffset + (placement.firstInteger -= size);
  for (const auto &[index, size] : reverse(vectors.sizes))
    placement.offsets[index] = kRegistersOffset + (placement.firstVector -= size);
  return placement;
}

/// Stores the variadic arguments of `call` where `va_arg` will look, and returns the overflow area.
Value *packArguments(CallBase &call, Placement placement) {
  const DataLayout &layout = call.getDataLayout();
  const auto variadic = seq(call.getFunctionType()->getNumParams(), call.arg_size());
  IRBuilder<> builder(&call);
  if (variadic.empty())
    return emptyBuffer(builder, *call.getModule());

  Value *inOrder = placement.offsets.empty() ? nullptr : packArguments(call, Placement());
  const int64_t front = inOrder ? -kRegistersOffset : -kCountersOffset;
  Align strictest(kSlotSize);
  uint64_t size = 0;
  for (const unsigned index : variadic) {
    if (placement.offsets.contains(index))
      continue;
    Type *copied = call.getParamByValType(index);
    Type *type = copied ? copied : call.getArgOperand(index)->getType();
    const Align natural = layout.getABITypeAlign(type);
    const Align alignment = copied ? call.getParamAlign(index).value_or(natural) : natural;
    strictest = std::max(strictest, alignment);
    size = alignTo(size, alignment);
    placement.offsets[index] = static_cast<int64_t>(size);
    size = alignTo(size + layout.getTypeAllocSize(type), kSlotSize);
  }

  const uint64_t start = alignTo(front, strictest);
  AllocaInst *buffer =
      addLocal(*call.getFunction(), ArrayType::get(builder.getInt8Ty(), start + size),
               std::max(strictest, Align(kVectorSize)), "variadic arguments");
  builder.CreateLifetimeStart(buffer);
  Value *overflow = offsetBy(builder, buffer, static_cast<int64_t>(start));
  builder.CreateStore(builder.getInt64(counters(placement.firstInteger, placement.firstVector)),
                      offsetBy(builder, overflow, kCountersOffset));
  if (inOrder)
    builder.CreateStore(inOrder, offsetBy(builder, overflow, kInOrderOffset));
  for (const unsigned index : variadic) {
    Value *slot = offsetBy(builder, overflow, placement.offsets[index]);
    Value *argument = call.getArgOperand(index);
    if (Type *copied = call.getParamByValType(index))
      builder.CreateMemCpy(slot, Align(), argument, Align(), layout.getTypeAllocSize(copied));
    else
      builder.CreateAlignedStore(argument, slot, Align(kSlotSize));
  }
  if (isa<CallInst>(call))
    IRBuilder<>(call.getNextNode()).CreateLifetimeEnd(buffer);
  return overflow;
}

CallBase *lowerCall(CallBase &call) {
  FunctionType *type = call.getFunctionType();
  SmallVector<Value *> arguments(call.arg_begin(), call.arg_begin() + type->getNumParams());
  const auto *callee = dyn_cast<Function>(call.getCalledOperand());
  if (callee && !callee->isVarArg() && call.arg_size() == arguments.size()) {
    // A call without a prototype only looks variadic.
    type = FunctionType::get(type->getReturnType(), type->params(), false);
  } else {
    arguments.push_back(
        packArguments(call, needsRegisters(call) ? placeInRegisters(call) : Placement()));
    type = withBuffer(type);
  }
  CallBase *lowered = callInstead(call, {type, call.getCalledOperand()}, arguments);
  replace(call, lowered);
  return lowered;
}

/// Gives `function` the buffer as its last parameter, and returns what replaces it.
Function *lowerDefinition(Function &function) {
  Function *lowered = Function::Create(withBuffer(function.getFunctionType()),
                                       function.getLinkage(), "", function.getParent());
  lowered->copyAttributesFrom(&function);
  moveBody(function, *lowered);
  for (auto [before, after] : zip_first(function.args(), lowered->args()))
    before.replaceAllUsesWith(&after);
  function.replaceAllUsesWith(lowered);
  function.eraseFromParent();
  return lowered;
}

void lowerVaList(Function &function, Value *buffer) {
  for (IntrinsicInst *call : all<IntrinsicInst>(function)) {
    IRBuilder<> builder(call);
    if (auto *start = dyn_cast<VAStartInst>(call)) {
      Value *list = start->getArgList();
      Value *first =
          builder.CreateLoad(builder.getInt64Ty(), offsetBy(builder, buffer, kCountersOffset));
      builder.CreateStore(builder.CreateTrunc(first, builder.getInt32Ty()), list);
      builder.CreateStore(builder.CreateTrunc(builder.CreateLShr(first, 32), builder.getInt32Ty()),
                          offsetBy(builder, list, 4));
      builder.CreateStore(buffer, offsetBy(builder, list, 8));
      builder.CreateStore(
          builder.CreateSelect(builder.CreateICmpEQ(first, builder.getInt64(kUsedUp)),
                               Constant::getNullValue(buffer->getType()),
                               offsetBy(builder, buffer, kRegistersOffset)),
          offsetBy(builder, list, 16));
    } else if (auto *copy = dyn_cast<VACopyInst>(call)) {
      builder.CreateMemCpy(copy->getDest(), Align(8), copy->getSrc(), Align(8), kVaListSize);
    } else if (!isa<VAEndInst>(call)) {
      continue;
    }
    call->eraseFromParent();
  }
}

} // namespace

void lowerVariadics(Module &module) {
  // A C++ thunk passes on its own variadic arguments by a tail call.
  SmallPtrSet<CallBase *, 4> forwarding;
  for (Function *function : definitions(module)) {
    for (CallBase *call : all<CallBase>(*function)) {
      if (!call->getFunctionType()->isVarArg() || !callsSandboxedCode(*call))
        continue;
      const bool forwards = call->isMustTailCall();
      if (CallBase *lowered = lowerCall(*call); forwards && !lowered->arg_empty())
        forwarding.insert(lowered);
    }
  }
  for (Function *function : definitions(module)) {
    Value *buffer = ConstantPointerNull::get(PointerType::getUnqual(module.getContext()));
    if (function->isVarArg()) {
      function = lowerDefinition(*function);
      buffer = function->getArg(function->arg_size() - 1);
    }
    lowerVaList(*function, buffer);
    for (CallBase *call : all<CallBase>(*function))
      if (forwarding.contains(call))
        call->setArgOperand(call->arg_size() - 1, buffer);
  }
}

void lowerByValue(Function &function) {
  for (Argument &parameter : function.args()) {
    Type *type = parameter.getParamByValType();
    if (!type)
      continue;
    const Align alignment = parameter.getParamAlign().valueOrOne();
    AllocaInst *copy = addLocal(function, type, alignment, parameter.getName());
    parameter.replaceAllUsesWith(copy);
    parameter.removeAttr(Attribute::ByVal);
    IRBuilder<> builder(function.getContext());
    builder.SetInsertPointPastAllocas(&function);
    builder.CreateMemCpy(copy, alignment, &parameter, alignment,
                         function.getDataLayout().getTypeAllocSize(type));
  }
}

} // namespace cheri::compiler
