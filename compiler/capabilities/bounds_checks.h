// Emits the checks that `planChecks` and `versionLoops` asked for.
#pragma once

#include "capabilities/check_plan.h"
#include "capabilities/tags.h"

namespace cheri::compiler {

class BoundsChecks {
public:
  BoundsChecks(Tags &tags, const Provenance &provenance, ClassTables &tables)
      : tags_(tags), provenance_(provenance), tables_(tables) {}

  /// Takes the checks of a plan in their order.
  void emit(const BoundsCheck &check);

  /// A misaligned atomic access would lock the bus, or raise a signal.
  void emitAlignmentCheck(const Access &access);

  /// Return the values of calls to `kCovers` and `kReadable`.
  llvm::Value *emitCovers(llvm::CallInst &call);
  llvm::Value *emitReadable(llvm::CallInst &call);

private:
  /// Whether the capability in `pointer` refuses `size` bytes at `address`, for a size below 2^63.
  llvm::Value *refuses(MachineBuilder &builder, llvm::Value *pointer, llvm::Value *address,
                       llvm::Value *size, bool isStore);
  llvm::Value *refuses(MachineBuilder &builder, const BoundsCheck &check);
  std::optional<uint64_t> constantSize(MachineBuilder &builder, llvm::Value *pointer) const;
  void emitBlockCheck(const Access &access, llvm::Value *tag, uint32_t site);
  void redirect(const BoundsCheck &check, llvm::Value *masked, llvm::Value *tag);

  Tags &tags_;
  const Provenance &provenance_;
  ClassTables &tables_;
  uint32_t covers_ = 0;
  /// For each check so far, its address if it masks it.
  llvm::SmallVector<llvm::Value *, 0> masked_;
};

} // namespace cheri::compiler
