#include "lowering/lowering.h"
#include "support/ir.h"

using namespace llvm;

namespace cheri::compiler {

void lowerComputedGoto(Function &function) {
  LLVMContext &context = function.getContext();
  IntegerType *word = Type::getInt64Ty(context);
  DenseMap<BasicBlock *, ConstantInt *> numbers;
  for (BasicBlock &block : function) {
    if (BlockAddress *address = BlockAddress::lookup(&block)) {
      ConstantInt *number = ConstantInt::get(word, numbers.size() + 1);
      numbers[&block] = number;
      address->replaceAllUsesWith(ConstantExpr::getIntToPtr(number, address->getType()));
      address->destroyConstant();
    }
  }

  for (IndirectBrInst *branch : all<IndirectBrInst>(function)) {
    IRBuilder<> builder(BasicBlock::Create(context, "", &function));
    BasicBlock *nowhere = builder.GetInsertBlock();
    builder.CreateUnreachable();
    builder.SetInsertPoint(branch);
    SwitchInst *choice =
        builder.CreateSwitch(builder.CreatePtrToInt(branch->getAddress(), word), nowhere);
    SmallPtrSet<BasicBlock *, 32> seen;
    for (BasicBlock *target : branch->successors()) {
      if (numbers.contains(target) && seen.insert(target).second)
        choice->addCase(numbers[target], target);
      else
        target->removePredecessor(branch->getParent(), /*KeepOneInputPHIs=*/true);
    }
    branch->eraseFromParent();
  }
}

} // namespace cheri::compiler
