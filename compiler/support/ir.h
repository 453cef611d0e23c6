// Small conveniences over LLVM's IR that every stage uses.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// The instructions of one class, as a list that stays valid while the function changes.
template <typename T = llvm::Instruction> llvm::SmallVector<T *> all(llvm::Function &function) {
  llvm::SmallVector<T *> found;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (auto *match = llvm::dyn_cast<T>(&instruction))
      found.push_back(match);
  return found;
}

/// The functions with bodies, likewise.
inline llvm::SmallVector<llvm::Function *> definitions(llvm::Module &module) {
  llvm::SmallVector<llvm::Function *> found;
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      found.push_back(&function);
  return found;
}

/// Erases `instruction` in favour of `value`, which may be null if it had no result.
inline void replace(llvm::Instruction &instruction, llvm::Value *value) {
  if (!instruction.getType()->isVoidTy())
    instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

/// Whether `value` is a direct call to the declaration `name`.
inline bool isCallTo(const llvm::Value &value, llvm::StringRef name) {
  const auto *call = llvm::dyn_cast<llvm::CallBase>(&value);
  const llvm::Function *callee = call ? call->getCalledFunction() : nullptr;
  return callee && callee->isDeclaration() && callee->getName() == name;
}

/// Adds a call or invoke just like `call`, but for its callee and arguments, in front of it.
inline llvm::CallBase *callInstead(llvm::CallBase &call, llvm::FunctionCallee callee,
                                   llvm::ArrayRef<llvm::Value *> arguments) {
  llvm::IRBuilder<> builder(&call);
  if (auto *invoke = llvm::dyn_cast<llvm::InvokeInst>(&call))
    return builder.CreateInvoke(callee, invoke->getNormalDest(), invoke->getUnwindDest(),
                                arguments);
  return builder.CreateCall(callee, arguments);
}

/// Gives `to` the name, blocks and debug information of `from`. Parameters are the caller's to map.
inline void moveBody(llvm::Function &from, llvm::Function &to) {
  to.takeName(&from);
  to.splice(to.begin(), &from);
  to.setSubprogram(from.getSubprogram());
  from.setSubprogram(nullptr);
}

/// The position of `instruction`, or line 0 of its function: a call must have one to be inlined.
inline llvm::DebugLoc locationOf(const llvm::Instruction &instruction) {
  llvm::DISubprogram *scope = instruction.getFunction()->getSubprogram();
  if (instruction.getDebugLoc() || !scope)
    return instruction.getDebugLoc();
  return llvm::DILocation::get(instruction.getContext(), 0, 0, scope);
}

/// Adds a fixed-size local to `function`.
inline llvm::AllocaInst *addLocal(llvm::Function &function, llvm::Type *type, llvm::Align alignment,
                                  const llvm::Twine &name) {
  return new llvm::AllocaInst(type, 0, nullptr, alignment, name, function.getEntryBlock().begin());
}

} // namespace cheri::compiler
