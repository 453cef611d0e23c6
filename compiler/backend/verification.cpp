#include "backend/verification.h"

#include "backend/restored_checks.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>

using namespace llvm;
using cheri::verifier::Execution;
using cheri::verifier::Rejection;

namespace cheri::compiler {
namespace {

using Mend = function_ref<bool(Function &, ArrayRef<Instruction *>)>;

/// Verifies and mends in turn, until `mend` changes nothing. It is given the rejected instructions.
std::vector<Rejection> verifyAndMend(Module &module, Execution execution, FunctionFilter only,
                                     Mend mend) {
  std::vector<Rejection> lasting;
  std::vector<Rejection> rejections = verifier::verify(module, execution, only);
  while (!rejections.empty()) {
    MapVector<Function *, std::vector<Rejection>> byFunction;
    for (const Rejection &rejection : rejections) {
      if (auto *instruction = dyn_cast<Instruction>(rejection.where))
        byFunction[instruction->getFunction()].push_back(rejection);
      else
        lasting.push_back(rejection);
    }
    SmallPtrSet<Function *, 16> mended;
    for (const auto &[function, own] : byFunction) {
      SmallSetVector<Instruction *, 8> instructions;
      for (const Rejection &rejection : own)
        instructions.insert(cast<Instruction>(rejection.where));
      if (mend(*function, instructions.getArrayRef()))
        mended.insert(function);
      else
        append_range(lasting, own);
    }
    if (mended.empty())
      break;
    rejections = verifier::verify(module, execution,
                                  [&](Function &function) { return mended.contains(&function); });
  }
  return lasting;
}

bool fence(Function &function, ArrayRef<Instruction *> rejected) {
  const SmallPtrSet<Instruction *, 8> wanting(from_range, rejected);
  bool changed = false;
  for (BasicBlock &block : function) {
    // One barrier serves until the next branch, which may be inside a call.
    bool isFenced = false;
    for (Instruction &instruction : block) {
      if (wanting.contains(&instruction) && !isFenced && !isa<PHINode>(instruction)) {
        IRBuilder<>(&instruction).CreateIntrinsic(Intrinsic::x86_sse2_lfence, {});
        changed = isFenced = true;
      }
      if (const auto *call = dyn_cast<CallInst>(&instruction))
        isFenced = call->getIntrinsicID() == Intrinsic::x86_sse2_lfence ||
                   (isFenced && isa<IntrinsicInst>(call));
    }
  }
  return changed;
}

} // namespace

std::vector<Rejection> verifyOrCheck(Module &module, FunctionFilter only) {
  const verifier::Program program(module);
  return verifyAndMend(module, Execution::InOrder, only, [&](Function &function, auto rejected) {
    return restoreChecks(function, rejected, program);
  });
}

std::vector<Rejection> verifyOrFence(Module &module, FunctionFilter only) {
  return verifyAndMend(module, Execution::Speculative, only, fence);
}

} // namespace cheri::compiler
