// Makes the instructions that move pointers in memory move their tags too.
#pragma once

#include "capabilities/tags.h"

#include <llvm/IR/IntrinsicInst.h>

namespace cheri::compiler {

class ShadowWrites {
public:
  /// `locks` is the sandbox's array of `kAtomicLocks` bytes.
  ShadowWrites(Tags &tags, const TagFlow &flow, llvm::GlobalVariable &locks)
      : tags_(tags), flow_(flow), locks_(locks) {}

  static constexpr uint64_t kAtomicLocks = 64;

  /// Gives an atomic operation's result its tag. It must run before any tag is asked for.
  void prepare(llvm::Instruction &access);

  /// `access` must have been given its checks.
  void emit(llvm::Instruction &access);

private:
  [[nodiscard]] bool movesTagAtomically(llvm::Instruction &access) const;
  void emitStore(llvm::StoreInst &store);
  void emitAtomic(llvm::Instruction &access);
  void emitCopy(llvm::MemTransferInst &copy);
  llvm::Value *lock(MachineBuilder &builder, llvm::Value *pointer);

  Tags &tags_;
  const TagFlow &flow_;
  llvm::GlobalVariable &locks_;
  llvm::DenseMap<llvm::Instruction *, llvm::LoadInst *> oldTags_;
};

} // namespace cheri::compiler
