#include "capabilities/provenance.h"

#include "frontend/frontend.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace cheri::compiler {

Value *derivedFrom(Value &value) {
  const auto *call = dyn_cast<IntrinsicInst>(&value);
  const bool derives = isa<GetElementPtrInst, FreezeInst, BitCastInst, PtrToIntInst>(value) ||
                       (call && call->getIntrinsicID() == Intrinsic::ptrmask) ||
                       classifyAssembly(value) == Assembly::Opaque;
  return derives ? cast<Instruction>(value).getOperand(0) : nullptr;
}

SmallVector<Value *, 2> alternativesOf(Value &value) {
  if (auto *phi = dyn_cast<PHINode>(&value))
    return SmallVector<Value *, 2>(phi->incoming_values());
  if (auto *select = dyn_cast<SelectInst>(&value))
    return {select->getTrueValue(), select->getFalseValue()};
  return {};
}

// The search is optimistic, so a pointer that steps through a loop, even an irreducible one, keeps
// the root that it had before the loop. A null root means that none has been seen yet.
Provenance::Provenance(Function &function) {
  SmallVector<Instruction *> derived;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
    for (Instruction &instruction : *block) {
      if (instruction.getType()->isPointerTy() &&
          (derivedFrom(instruction) || isa<PHINode, SelectInst>(instruction))) {
        derived.push_back(&instruction);
        roots_[&instruction] = nullptr;
      }
    }
  }

  for (bool changed = true; changed;) {
    changed = false;
    for (Instruction *pointer : derived) {
      if (roots_[pointer] == pointer)
        continue;
      Value *source = derivedFrom(*pointer);
      Value *root = source ? rootOf(source) : nullptr;
      for (Value *alternative : alternativesOf(*pointer))
        if (Value *other = rootOf(alternative); other && other != root)
          root = root ? pointer : other;
      changed |= std::exchange(roots_[pointer], root) != root;
    }
  }
}

Value *Provenance::rootOf(Value *pointer) const { return roots_.lookup_or(pointer, pointer); }

} // namespace cheri::compiler
