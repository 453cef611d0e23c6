#include "support/builtins.h"

#include "support/check_call.h"
#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

void describe(Function &builtin) {
  const StringRef name = builtin.getName();
  builtin.setDoesNotThrow();
  if (name == kFault) {
    builtin.setDoesNotReturn();
    builtin.addFnAttr(Attribute::Cold);
    builtin.addFnAttr(Attribute::NoMerge);
    return;
  }
  if (name == kCheck || name == kMaskingCheck) {
    builtin.setOnlyReadsMemory();
    builtin.addFnAttr(Attribute::NoMerge);
    return;
  }
  builtin.setWillReturn();
  if (is_contained({kCast, kConcealed, kOpaque, kLength, kMaySkipChecks}, name)) {
    builtin.setDoesNotAccessMemory();
    builtin.setSpeculatable();
  } else if (name == kShadowOf) {
    builtin.setOnlyReadsMemory();
  } else if (name == kPin) {
    builtin.setOnlyAccessesInaccessibleMemOrArgMem();
    builtin.addParamAttr(0,
                         Attribute::getWithCaptureInfo(builtin.getContext(), CaptureInfo::none()));
  }
}

} // namespace

CallInst *callByName(IRBuilderBase &builder, StringRef name, Type *result,
                     ArrayRef<Value *> arguments) {
  const auto parameters = map_to_vector(arguments, [](Value *value) { return value->getType(); });
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(
                                name, FunctionType::get(result, parameters, false)),
                            arguments);
}

CallInst *callBuiltin(IRBuilderBase &builder, StringRef name, Type *result,
                      ArrayRef<Value *> arguments) {
  CallInst *call = callByName(builder, name, result, arguments);
  if (call->getCalledFunction()->hasOneUse())
    describe(*call->getCalledFunction());
  // None of them stays a call, so the inliner should not count them.
  call->addFnAttr(Attribute::get(call->getContext(), "call-inline-cost", "0"));
  return call;
}

void callFault(IRBuilderBase &builder, abi::Check check) {
  callBuiltin(builder, kFault, builder.getVoidTy(), builder.getInt8(static_cast<uint8_t>(check)));
}

bool isHostCall(const Value &value) {
  return isCallTo(value, kHost) || isCallTo(value, kHostPointer);
}

bool callsSandboxedCode(const CallBase &call) {
  const auto *callee = dyn_cast<Function>(call.getCalledOperand());
  return !call.isInlineAsm() && !(callee && callee->isDeclaration());
}

Function *directCallee(const CallBase &call) {
  return callsSandboxedCode(call) ? call.getCalledFunction() : nullptr;
}

} // namespace cheri::compiler
