#include "capabilities/signature.h"

#include "verifier/vocabulary.h"

#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// It is the C convention with four result registers, and with `swiftself` kept in r13.
constexpr CallingConv::ID kConvention = CallingConv::Swift;

} // namespace

Signature::Signature(FunctionType *type)
    : plain_(type), results_(taggableFields(type->getReturnType())) {
  for (const auto [index, parameter] : enumerate(type->params()))
    if (!parameter->isStructTy() && !taggableFields(parameter).empty())
      parameters_.push_back(index);
}

Signature::Signature(Function &function, const TagFlow &flow)
    : Signature(function.getFunctionType()) {
  erase_if(parameters_, [&](unsigned index) { return !flow.isNeeded({function.getArg(index)}); });
  erase_if(results_, [&](unsigned field) { return !flow.returnsTag(function, field); });
}

FunctionType *Signature::loweredType() const {
  LLVMContext &context = plain_->getContext();
  SmallVector<Type *> parameters{PointerType::getUnqual(context)};
  append_range(parameters, plain_->params());
  parameters.append(parameters_.size(), Type::getInt64Ty(context));
  SmallVector<Type *> results{plain_->getReturnType()};
  results.append(results_.size(), Type::getInt64Ty(context));
  return FunctionType::get(results_.empty() ? results.front() : StructType::get(context, results),
                           parameters, false);
}

Function *Signature::declare(Module &module, const Twine &name) const {
  Function *function = Function::Create(loweredType(), GlobalValue::InternalLinkage, name, module);
  function->setCallingConv(kConvention);
  function->addParamAttr(0, Attribute::SwiftSelf);
  function->addFnAttr(verifier::kParameterTags, utostr(parameters_.size()));
  function->addFnAttr(verifier::kResultTags, utostr(results_.size()));
  function->getArg(0)->setName("table");
  return function;
}

Value *Signature::parameterTag(Function &function, unsigned index) const {
  const auto *found = find(parameters_, index);
  if (found == parameters_.end())
    return ConstantInt::get(Type::getInt64Ty(function.getContext()), 0);
  return function.getArg(1 + plain_->getNumParams() + (found - parameters_.begin()));
}

CallInst *Signature::call(IRBuilderBase &builder, Value *callee, Value *table,
                          ArrayRef<Value *> arguments, ArrayRef<Value *> tags) const {
  SmallVector<Value *> all{table};
  append_range(all, arguments);
  append_range(all, tags);
  all.append(parameters_.size() - tags.size(), builder.getInt64(0));
  CallInst *call = builder.CreateCall(loweredType(), callee, all);
  call->setCallingConv(kConvention);
  call->addParamAttr(0, Attribute::SwiftSelf);
  return call;
}

void Signature::setTag(CallInst &call, unsigned index, Value *tag) const {
  call.setArgOperand(1 + plain_->getNumParams() + index, tag);
}

Signature::Result Signature::unpack(IRBuilderBase &builder, CallInst &call) const {
  if (results_.empty())
    return {&call, {}};
  Result result{builder.CreateExtractValue(&call, 0), {}};
  for (const unsigned index : seq<unsigned>(results_.size()))
    result.tags.push_back(builder.CreateExtractValue(&call, 1 + index));
  return result;
}

void Signature::emitReturn(IRBuilderBase &builder, const Result &result) const {
  SmallVector<Value *> parts{result.value};
  append_range(parts, result.tags);
  if (plain_->getReturnType()->isVoidTy())
    builder.CreateRetVoid();
  else if (results_.empty())
    builder.CreateRet(result.value);
  else
    builder.CreateAggregateRet(parts.data(), parts.size());
}

} // namespace cheri::compiler
