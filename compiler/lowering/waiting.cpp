// The host takes memory back from a thread only when that thread calls out. One that spins until
// another acts would never do so, and the other may be waiting to release an array that it has
// read.
#include "capabilities/accesses.h"
#include "lowering/lowering.h"
#include "lowering/machine_call.h"
#include "support/ir.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Whether `read` can see what another thread has stored, and may decide whether a loop goes on.
bool mayEndWait(const Instruction &read) {
  if (!mayAwait(read) || read.getType()->isVoidTy())
    return false;
  if (const auto *load = dyn_cast<LoadInst>(&read); load && !load->isAtomic())
    if (const Value *object = getUnderlyingObject(load->getPointerOperand());
        isa<AllocaInst>(object) && !PointerMayBeCaptured(object, /*ReturnCaptures=*/true))
      return false;
  SmallSetVector<const User *, 16> results;
  results.insert(&read);
  // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
  for (size_t index = 0; index < results.size(); ++index) {
    const auto *result = cast<Instruction>(results[index]);
    if (result->isTerminator() || (isa<CallInst>(result) && !isa<IntrinsicInst>(result)))
      return true;
    results.insert_range(result->users());
  }
  return false;
}

} // namespace

void callOutWhileWaiting(Module &module) {
  IntegerType *byte = Type::getInt8Ty(module.getContext());
  Constant *zero = ConstantInt::get(byte, 0);
  GlobalVariable *count = nullptr;
  for (Function *function : definitions(module)) {
    SmallVector<Instruction *> reads;
    for (Instruction &each : instructions(*function))
      if (mayEndWait(each))
        reads.push_back(&each);
    for (Instruction *read : reads) {
      if (count == nullptr)
        count = new GlobalVariable(module, byte, /*isConstant=*/false, GlobalValue::InternalLinkage,
                                   zero, "__cheri_waits", nullptr, GlobalValue::LocalExecTLSModel);
      IRBuilder<> builder(read);
      Value *next = builder.CreateAdd(builder.CreateLoad(byte, count), builder.getInt8(1));
      builder.CreateStore(next, count);
      builder.SetInsertPoint(
          SplitBlockAndInsertIfThen(builder.CreateICmpEQ(next, zero), read, /*Unreachable=*/false,
                                    MDBuilder(module.getContext()).createUnlikelyBranchWeights()));
      // Counting no locks is the cheapest way to call out.
      callMachine(builder, kHost, builder.getInt64Ty(), CHERI_MACHINE_COUNT_LOCKS,
                  builder.getInt64(0));
    }
  }
}

} // namespace cheri::compiler
