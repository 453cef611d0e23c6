// Moves a function's locals to the sandbox stack, and keeps their descriptors while they live. Only
// return addresses and spills stay on the native stack.
#pragma once

#include "capabilities/accesses.h"
#include "capabilities/machine_builder.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Dominators.h>

namespace cheri::compiler {

class Frame {
public:
  /// `emptyThroughRuntime` is for programs that derive capabilities, which must die with a local.
  Frame(llvm::Function &function, const llvm::DominatorTree &dominators,
        const ProvenAccesses &proven, ClassTables &tables, bool emptyThroughRuntime);

  /// Emits the prologue, the epilogues and all that allocates. The allocas stay until `finish`.
  void emit();

  /// The zero tag if the local needs no descriptor.
  [[nodiscard]] llvm::Value *tagOf(llvm::AllocaInst &local) const;

  /// Where the tag of the word at `offset` in `local` is kept. Null if the frame cannot tell.
  [[nodiscard]] llvm::Value *shadowOf(MachineBuilder &builder, llvm::AllocaInst &local,
                                      int64_t offset) const;

  /// The first instruction of the function's own, before which the prologue ends.
  [[nodiscard]] llvm::Instruction *body() const { return body_; }

  /// Replaces the allocas with their addresses.
  void finish();

private:
  struct Local {
    /// Where its life starts. Null means on entry, and then it lasts until the return.
    llvm::Instruction *birth = nullptr;
    llvm::SmallVector<llvm::Instruction *, 2> deaths;
    /// Where its descriptor is filled: ahead of every use of its tag. Null if there is none.
    llvm::Instruction *described = nullptr;
    /// Where the shadow of the whole frame is found, ahead of the local's birth and every use.
    llvm::Instruction *anchor = nullptr;
    uint64_t offset = 0;
    llvm::Value *address = nullptr;
    llvm::Value *tag = nullptr;
  };

  void place(llvm::AllocaInst &alloca, Local &local, uint64_t size);
  void shareAnchors(const llvm::DominatorTree &dominators);
  void emitPrologue(MachineBuilder &builder);
  void emitEpilogue(llvm::ReturnInst &exit);
  void allocate(llvm::AllocaInst &array, Local &local);
  void restore(llvm::CallInst &call);
  void begin(llvm::AllocaInst &alloca, const Local &local, llvm::Value *size);
  void end(MachineBuilder &builder, const Local &local) const;
  uint32_t site(abi::Check check, const MachineBuilder &builder);

  llvm::Function &function_;
  ClassTables &tables_;
  bool emptyThroughRuntime_;
  llvm::MapVector<llvm::AllocaInst *, Local> locals_;
  /// By anchor.
  llvm::DenseMap<llvm::Instruction *, llvm::Value *> shadows_;
  bool hasArrays_ = false;
  llvm::SmallVector<llvm::CallInst *> stackCalls_;
  llvm::Instruction *body_;
  uint64_t size_ = 0;
  llvm::Align alignment_ = llvm::Align(abi::kLocalAlignment);
  llvm::Value *callersPointer_ = nullptr;
  llvm::Value *base_ = nullptr;
};

} // namespace cheri::compiler
