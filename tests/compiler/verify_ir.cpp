// verify-ir FILE [speculative]: prints what the verifier rejects in the output of --save-ir.
#include "verifier/verifier.h"

#include <llvm/IR/Instruction.h>
#include <llvm/IR/ModuleSlotTracker.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>

using namespace llvm;
using namespace cheri::verifier;

int main(int count, char **arguments) {
  LLVMContext context;
  SMDiagnostic complaint;
  const std::unique_ptr<Module> module = parseIRFile(arguments[1], complaint, context);
  if (!module)
    complaint.print(arguments[0], errs());
  if (!module || verifyModule(*module, &errs()))
    return 2;
  const std::vector<Rejection> rejections =
      verify(*module, count > 2 ? Execution::Speculative : Execution::InOrder);
  ModuleSlotTracker names(module.get());
  for (const auto &[where, reason] : rejections) {
    const auto *instruction = dyn_cast<Instruction>(where);
    outs() << (instruction ? instruction->getFunction() : where)->getName() << ": " << reason;
    if (instruction)
      instruction->print(outs() << ":", names);
    outs() << "\n";
  }
  return rejections.empty() ? 0 : 1;
}
