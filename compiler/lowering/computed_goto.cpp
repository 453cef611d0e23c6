#include "lowering/lowering.h"
#include "support/ir.h"

#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::compiler {
namespace {

/// The load stays, so an index that is out of bounds still faults there.
void switchOnIndex(SwitchInst &choice) {
  Value *address = nullptr;
  if (!match(choice.getCondition(), m_PtrToInt(m_Load(m_Value(address)))))
    return;
  auto *element = dyn_cast<GetElementPtrInst>(address);
  auto *table = element ? dyn_cast<GlobalVariable>(element->getPointerOperand()) : nullptr;
  if (!table || !table->isConstant() || !table->hasInitializer() || element->getNumIndices() != 1 ||
      !element->getSourceElementType()->isPointerTy() ||
      !element->getOperand(1)->getType()->isIntegerTy(64) ||
      !isa<ConstantArray>(table->getInitializer()))
    return;
  SmallVector<BasicBlock *> targets;
  for (Value *entry : table->getInitializer()->operands()) {
    ConstantInt *number = nullptr;
    if (!match(entry, m_IntToPtr(m_ConstantInt(number))) ||
        number->getType() != choice.getCondition()->getType())
      return;
    targets.push_back(choice.findCaseValue(number)->getCaseSuccessor());
  }

  BasicBlock *block = choice.getParent();
  IRBuilder<> builder(&choice);
  SwitchInst *direct = builder.CreateSwitch(element->getOperand(1), choice.getDefaultDest());
  for (const auto [index, target] : enumerate(targets)) {
    direct->addCase(builder.getInt64(index), target);
    for (PHINode &phi : target->phis())
      phi.addIncoming(phi.getIncomingValueForBlock(block), block);
  }
  for (const auto &each : choice.cases())
    each.getCaseSuccessor()->removePredecessor(block, /*KeepOneInputPHIs=*/true);
  choice.eraseFromParent();
}

} // namespace

void foldTablesOfLabels(Function &function) {
  for (SwitchInst *choice : all<SwitchInst>(function))
    switchOnIndex(*choice);
}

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
