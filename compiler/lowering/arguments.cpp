// Arguments that the x86-64 ABI passes on the native stack, where no capability may reach.
#include "lowering/lowering.h"
#include "support/builtins.h"
#include "support/ir.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr uint64_t kSlotSize = 8;

// A va_list whose register counters are used up takes everything from its overflow area.
constexpr uint32_t kIntegerRegistersUsedUp = 48;
constexpr uint32_t kFloatRegistersUsedUp = 176;
constexpr uint64_t kVaListSize = 24;

FunctionType *withBuffer(FunctionType *type) {
  SmallVector<Type *> parameters(type->params());
  parameters.push_back(PointerType::getUnqual(type->getContext()));
  return FunctionType::get(type->getReturnType(), parameters, false);
}

/// An object of no bytes, so that reading an argument from it is out of bounds.
Constant *emptyBuffer(Module &module) {
  auto *type = ArrayType::get(Type::getInt8Ty(module.getContext()), 0);
  return module.getOrInsertGlobal("no variadic arguments", type, [&] {
    return new GlobalVariable(module, type, true, GlobalValue::InternalLinkage,
                              Constant::getNullValue(type), "no variadic arguments");
  });
}

/// Stores the variadic arguments of `call` as the ABI lays them out in memory.
Value *packArguments(CallBase &call) {
  const DataLayout &layout = call.getDataLayout();
  const unsigned fixed = call.getFunctionType()->getNumParams();
  if (call.arg_size() == fixed)
    return emptyBuffer(*call.getModule());

  IRBuilder<> builder(&call);
  AllocaInst *buffer =
      addLocal(*call.getFunction(), builder.getInt8Ty(), Align(16), "variadic arguments");
  builder.CreateLifetimeStart(buffer);
  uint64_t size = 0;
  for (unsigned index = fixed; index < call.arg_size(); ++index) {
    Value *argument = call.getArgOperand(index);
    Type *copied = call.getParamByValType(index);
    Type *type = copied ? copied : argument->getType();
    const Align alignment = call.getParamAlign(index).value_or(layout.getABITypeAlign(type));
    size = alignTo(size, copied || !type->isPointerTy() ? alignment : Align());
    buffer->setAlignment(std::max(buffer->getAlign(), layout.getABITypeAlign(type)));
    Value *slot = builder.CreateConstGEP1_64(builder.getInt8Ty(), buffer, size);
    if (copied)
      builder.CreateMemCpy(slot, Align(), argument, Align(), layout.getTypeAllocSize(type));
    else
      builder.CreateStore(argument, slot);
    size = alignTo(size + layout.getTypeAllocSize(type), kSlotSize);
  }
  buffer->setAllocatedType(ArrayType::get(builder.getInt8Ty(), size));
  if (isa<CallInst>(call))
    IRBuilder<>(call.getNextNode()).CreateLifetimeEnd(buffer);
  return buffer;
}

CallBase *lowerCall(CallBase &call) {
  FunctionType *type = call.getFunctionType();
  SmallVector<Value *> arguments(call.arg_begin(), call.arg_begin() + type->getNumParams());
  const auto *callee = dyn_cast<Function>(call.getCalledOperand());
  if (callee && !callee->isVarArg() && call.arg_size() == arguments.size()) {
    // A call without a prototype only looks variadic.
    type = FunctionType::get(type->getReturnType(), type->params(), false);
  } else {
    arguments.push_back(packArguments(call));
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
      const auto field = [&](uint64_t offset) {
        return builder.CreateConstGEP1_64(builder.getInt8Ty(), start->getArgList(), offset);
      };
      builder.CreateStore(builder.getInt32(kIntegerRegistersUsedUp), field(0));
      builder.CreateStore(builder.getInt32(kFloatRegistersUsedUp), field(4));
      builder.CreateStore(buffer, field(8));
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
