// Computes, on demand, the tag of each value in one function.
#pragma once

#include "capabilities/frame.h"
#include "capabilities/globals.h"
#include "capabilities/tag_flow.h"

namespace cheri::compiler {

class Tags {
public:
  Tags(const TagFlow &flow, const Provenance &provenance, const Frame &frame,
       const Globals &globals, const FunctionTable &functions)
      : flow_(flow), provenance_(provenance), frame_(frame), globals_(globals),
        functions_(functions) {}

  /// Records a tag that arrives from outside: with a parameter, a result or an atomic operation.
  void set(Slot slot, llvm::Value *tag) { tags_[{slot.value, slot.field}] = tag; }

  /// The tag is available wherever the value is. Asking may split the block that defines it.
  llvm::Value *of(Slot slot);
  llvm::Value *of(llvm::Value *value) { return of(Slot{value}); }

  /// Whether `pointer` is into a local or a global, so that its mask needs no descriptor.
  [[nodiscard]] bool isStatic(llvm::Value *pointer) const;

  /// The tag mask of the capability in `pointer`, whose tag has been asked for already.
  llvm::Value *maskOf(MachineBuilder &builder, llvm::Value *pointer, bool forStore = false);

  /// `tags`, as they are in memory, or zeroes if the capability in `pointer` may not move tags.
  llvm::Value *masked(MachineBuilder &builder, llvm::Value *tags, llvm::Value *pointer,
                      llvm::Value *mask) const;

  /// The shadow of the word at `pointer`, which must have passed its check.
  llvm::Value *shadowOf(MachineBuilder &builder, llvm::Value *pointer, llvm::Value *mask);

  /// Reads the tag of what `load` gave. Nothing may have been stored since.
  llvm::Value *read(MachineBuilder &builder, llvm::Instruction &load);

  /// Completes the tags of phis. Nothing may be asked afterwards.
  void finish();

private:
  llvm::Value *compute(Slot slot);
  llvm::Value *ofLoad(llvm::Instruction &load);
  llvm::Value *ofCast(llvm::Instruction &cast);

  const TagFlow &flow_;
  const Provenance &provenance_;
  const Frame &frame_;
  const Globals &globals_;
  const FunctionTable &functions_;
  llvm::DenseMap<std::pair<llvm::Value *, unsigned>, llvm::Value *> tags_;
  llvm::SmallVector<std::pair<Slot, llvm::PHINode *>> incompletePhis_;
};

} // namespace cheri::compiler
