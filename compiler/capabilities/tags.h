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

  /// Whether `pointer` is into a local or a global, so that its shadow needs no descriptor.
  [[nodiscard]] bool isStatic(llvm::Value *pointer) const;

  // For these, `pointer` has passed its check, and its tag has been asked for already.

  /// Whether the capability in `pointer` may have held a tag; or whether it can from now on.
  llvm::Value *holdsTags(MachineBuilder &builder, llvm::Value *pointer);
  llvm::Value *acceptsTags(MachineBuilder &builder, llvm::Value *pointer);

  /// Where to read the tag of the word at `pointer`: zeroes, if its capability may not move tags.
  llvm::Value *shadowOf(MachineBuilder &builder, llvm::Value *pointer, bool isOftenData);

  /// Stores one, two or four tags for the words from `pointer + offset` on, if its capability may.
  void write(MachineBuilder &builder, llvm::Value *pointer, int64_t offset, llvm::Value *tags,
             bool isOftenData, bool isVolatile = false);

  /// Reads the tag of what `load` gave. Nothing may have been stored since.
  llvm::Value *read(MachineBuilder &builder, llvm::Instruction &load);

  /// Completes the tags of phis. Nothing may be asked afterwards.
  void finish();

private:
  llvm::Value *compute(Slot slot);
  llvm::Value *ofLoad(llvm::Instruction &load);
  llvm::Value *ofCast(llvm::Instruction &cast);
  [[nodiscard]] bool isSharedConstant(llvm::Value *pointer) const;

  const TagFlow &flow_;
  const Provenance &provenance_;
  const Frame &frame_;
  const Globals &globals_;
  const FunctionTable &functions_;
  llvm::DenseMap<std::pair<llvm::Value *, unsigned>, llvm::Value *> tags_;
  llvm::SmallVector<std::pair<Slot, llvm::PHINode *>> incompletePhis_;
};

} // namespace cheri::compiler
