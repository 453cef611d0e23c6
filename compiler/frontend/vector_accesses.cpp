// A masked or gathered access becomes one conditional access per lane, so each lane that is
// enabled gets its own check, and no other lane can fault.
#include "frontend/frontend.h"
#include "support/ir.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

using LaneAddress = function_ref<Value *(IRBuilder<> &, unsigned lane)>;

unsigned laneCount(const Value *vector) {
  return cast<FixedVectorType>(vector->getType())->getNumElements();
}

/// x86 enables a lane by its sign bit; LLVM's own intrinsics have one bit per lane.
Value *isEnabled(IRBuilder<> &builder, Value *mask, unsigned lane) {
  Value *element = builder.CreateExtractElement(mask, lane);
  return builder.CreateIsNeg(
      builder.CreateBitCast(element, builder.getIntNTy(element->getType()->getScalarSizeInBits())));
}

void loadLanes(CallInst &call, Value *mask, Value *vector, unsigned lanes, LaneAddress address) {
  for (unsigned lane = 0; lane < lanes; ++lane) {
    IRBuilder<> builder(&call);
    BasicBlock *skipped = call.getParent();
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(isEnabled(builder, mask, lane), &call, false));
    Value *element =
        builder.CreateAlignedLoad(call.getType()->getScalarType(), address(builder, lane), Align());
    Value *updated = builder.CreateInsertElement(vector, element, lane);
    PHINode *merged = PHINode::Create(call.getType(), 2, "", call.getParent()->begin());
    merged->addIncoming(vector, skipped);
    merged->addIncoming(updated, builder.GetInsertBlock());
    vector = merged;
  }
  replace(call, vector);
}

void storeLanes(CallInst &call, Value *mask, Value *vector, LaneAddress address) {
  for (unsigned lane = 0; lane < laneCount(vector); ++lane) {
    IRBuilder<> builder(&call);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(isEnabled(builder, mask, lane), &call, false));
    builder.CreateAlignedStore(builder.CreateExtractElement(vector, lane), address(builder, lane),
                               Align());
  }
  call.eraseFromParent();
}

auto consecutive(Value *start, const Value *vector) {
  return
      [start, element = vector->getType()->getScalarType()](IRBuilder<> &builder, unsigned lane) {
        return builder.CreateConstGEP1_64(element, start, lane);
      };
}

/// The operands are the fallback, base, indices, mask and scale. Lanes with no index are zeroed.
void lowerGather(CallInst &call) {
  Value *indices = call.getArgOperand(2);
  const unsigned lanes = std::min(laneCount(&call), laneCount(indices));
  Value *fallback = call.getArgOperand(0);
  for (unsigned lane = lanes; lane < laneCount(&call); ++lane)
    fallback = IRBuilder<>(&call).CreateInsertElement(
        fallback, Constant::getNullValue(call.getType()->getScalarType()), lane);
  loadLanes(call, call.getArgOperand(3), fallback, lanes, [&](IRBuilder<> &builder, unsigned lane) {
    Type *word = builder.getInt64Ty();
    Value *index = builder.CreateSExt(builder.CreateExtractElement(indices, lane), word);
    Value *scale = builder.CreateZExt(call.getArgOperand(4), word);
    return builder.CreatePtrAdd(call.getArgOperand(1), builder.CreateMul(index, scale));
  });
}

void lower(IntrinsicInst &call) {
  StringRef name = call.getCalledFunction()->getName();
  const auto operand = [&](unsigned index) { return call.getArgOperand(index); };
  const Intrinsic::ID id = call.getIntrinsicID();
  if (any_of(call.args(), [](Value *value) { return value->getType()->isScalableTy(); }))
    return;
  if (id == Intrinsic::masked_load)
    loadLanes(call, operand(1), operand(2), laneCount(&call), consecutive(operand(0), &call));
  else if (id == Intrinsic::masked_store)
    storeLanes(call, operand(2), operand(0), consecutive(operand(1), operand(0)));
  else if (!name.consume_front("llvm.x86."))
    return;
  else if (name.starts_with("avx.maskload.") || name.starts_with("avx2.maskload."))
    loadLanes(call, operand(1), Constant::getNullValue(call.getType()), laneCount(&call),
              consecutive(operand(0), &call));
  else if (name.starts_with("avx.maskstore.") || name.starts_with("avx2.maskstore."))
    storeLanes(call, operand(1), operand(2), consecutive(operand(0), operand(2)));
  else if (name == "sse2.maskmov.dqu")
    storeLanes(call, operand(1), operand(0), consecutive(operand(2), operand(0)));
  else if (name.starts_with("avx2.gather."))
    lowerGather(call);
  else if (name == "sse3.ldu.dq" || name == "avx.ldu.dq.256")
    replace(call, IRBuilder<>(&call).CreateAlignedLoad(call.getType(), operand(0), Align()));
}

} // namespace

void lowerVectorAccesses(Function &function) {
  for (IntrinsicInst *call : all<IntrinsicInst>(function))
    lower(*call);
}

} // namespace cheri::compiler
