#include "frontend/frontend.h"
#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Whether the function may use the instruction set `feature`.
bool has(const Function &function, StringRef feature) {
  return is_contained(split(function.getFnAttribute("target-features").getValueAsString(), ','),
                      feature);
}

/// libm's name for the `double` form of `operation`. Empty if it has an instruction here.
StringRef libmName(const Instruction &operation) {
  if (operation.getOpcode() == Instruction::FRem)
    return "fmod";
  const auto *call = dyn_cast<IntrinsicInst>(&operation);
  if (!call || call->arg_empty())
    return "";
  const Intrinsic::ID id = call->getIntrinsicID();
  const StringRef name = Intrinsic::getBaseName(id).drop_front(strlen("llvm."));
  const bool isLong = call->getArgOperand(0)->getType()->isX86_FP80Ty();
  switch (id) {
  case Intrinsic::floor:
  case Intrinsic::ceil:
  case Intrinsic::trunc:
  case Intrinsic::rint:
  case Intrinsic::nearbyint:
  case Intrinsic::roundeven:
    return !isLong && has(*call->getFunction(), "+sse4.1") ? "" : name;
  case Intrinsic::fma:
    return !isLong && has(*call->getFunction(), "+fma") ? "" : name;
  case Intrinsic::minnum:
    return isLong ? "fmin" : "";
  case Intrinsic::maxnum:
    return isLong ? "fmax" : "";
  case Intrinsic::round:
  case Intrinsic::lround:
  case Intrinsic::llround:
  case Intrinsic::ldexp:
  case Intrinsic::pow:
  case Intrinsic::exp:
  case Intrinsic::exp2:
  case Intrinsic::exp10:
  case Intrinsic::log:
  case Intrinsic::log2:
  case Intrinsic::log10:
  case Intrinsic::sin:
  case Intrinsic::cos:
  case Intrinsic::tan:
  case Intrinsic::asin:
  case Intrinsic::acos:
  case Intrinsic::atan:
  case Intrinsic::atan2:
  case Intrinsic::sinh:
  case Intrinsic::cosh:
  case Intrinsic::tanh:
  case Intrinsic::modf:
  case Intrinsic::frexp:
    return name;
  default:
    return "";
  }
}

Value *callScalar(IRBuilder<> &builder, StringRef name, Type *result, SmallVector<Value *> inputs) {
  const Type *real = inputs.front()->getType();
  const StringRef suffix = real->isFloatTy() ? "f" : real->isX86_FP80Ty() ? "l" : "";
  Function &caller = *builder.GetInsertBlock()->getParent();

  // modf and frexp give their second result through a pointer.
  auto *pair = dyn_cast<StructType>(result);
  if (pair)
    inputs.push_back(addLocal(caller, pair->getElementType(1), Align(16), ""));
  auto *type = FunctionType::get(
      pair ? pair->getElementType(0) : result,
      map_to_vector(inputs, [](Value *input) { return input->getType(); }), false);
  Value *first = builder.CreateCall(
      caller.getParent()->getOrInsertFunction((name + suffix).str(), type), inputs);
  if (!pair)
    return first;
  Value *second = builder.CreateLoad(pair->getElementType(1), inputs.back());
  return builder.CreateInsertValue(
      builder.CreateInsertValue(Constant::getNullValue(pair), first, 0), second, 1);
}

void lower(Instruction &operation, StringRef name) {
  const auto *call = dyn_cast<CallInst>(&operation);
  const SmallVector<Value *> inputs(call ? call->args() : operation.operands());
  const Type *input = inputs.front()->getType();
  const Type *real = input->getScalarType();
  if (!real->isFloatTy() && !real->isDoubleTy() && !real->isX86_FP80Ty())
    return;

  IRBuilder<> builder(&operation);
  if (!input->isVectorTy()) {
    replace(operation, callScalar(builder, name, operation.getType(), inputs));
  } else if (auto *vector = dyn_cast<FixedVectorType>(operation.getType())) {
    Value *result = Constant::getNullValue(vector);
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      const auto ofLane = [&](Value *whole) { return builder.CreateExtractElement(whole, lane); };
      result = builder.CreateInsertElement(
          result,
          callScalar(builder, name, vector->getElementType(), map_to_vector(inputs, ofLane)), lane);
    }
    replace(operation, result);
  }
}

Value *sineAndCosine(IntrinsicInst &call) {
  IRBuilder<> builder(&call);
  Value *pair = Constant::getNullValue(call.getType());
  for (const auto [index, id] : enumerate(std::array{Intrinsic::sin, Intrinsic::cos}))
    pair = builder.CreateInsertValue(pair, builder.CreateUnaryIntrinsic(id, call.getArgOperand(0)),
                                     index);
  return pair;
}

/// The ordinary form of an operation under `FENV_ACCESS`. It still honours the rounding mode and
/// raises flags, but the optimiser may move it.
Value *unconstrained(ConstrainedFPIntrinsic &call) {
  IRBuilder<> builder(&call);
  const SmallVector<Value *> inputs(call.arg_begin(),
                                    call.arg_begin() + call.getNonMetadataArgCount());
  const auto instruction = [&](unsigned opcode) {
    return Instruction::isCast(opcode)
               ? builder.CreateCast(Instruction::CastOps(opcode), inputs[0], call.getType())
               : builder.CreateNAryOp(opcode, inputs);
  };
  if (const auto *comparison = dyn_cast<ConstrainedFPCmpIntrinsic>(&call))
    return builder.CreateFCmp(comparison->getPredicate(), inputs[0], inputs[1]);
  switch (call.getIntrinsicID()) {
#define CMP_INSTRUCTION(NAME, ARGUMENTS, ROUNDS, INTRINSIC, NODE)
#define INSTRUCTION(NAME, ARGUMENTS, ROUNDS, INTRINSIC)                                            \
  case Intrinsic::INTRINSIC:                                                                       \
    return instruction(Instruction::NAME);
#define FUNCTION(NAME, ARGUMENTS, ROUNDS, INTRINSIC)                                               \
  case Intrinsic::INTRINSIC:                                                                       \
    return builder.CreateIntrinsic(call.getType(), Intrinsic::NAME, inputs);
#include <llvm/IR/ConstrainedOps.def>
  default:
    llvm_unreachable("ConstrainedOps.def lists them all");
  }
}

} // namespace

void lowerMathToCalls(Function &function) {
  for (ConstrainedFPIntrinsic *call : all<ConstrainedFPIntrinsic>(function))
    replace(*call, unconstrained(*call));
  for (IntrinsicInst *call : all<IntrinsicInst>(function))
    if (call->getIntrinsicID() == Intrinsic::sincos)
      replace(*call, sineAndCosine(*call));
  for (Instruction *operation : all(function))
    if (const StringRef name = libmName(*operation); !name.empty())
      lower(*operation, name);
}

} // namespace cheri::compiler
