// Emits the checks that `planChecks` and `versionLoops` asked for.
#pragma once

#include "capabilities/check_plan.h"
#include "capabilities/tags.h"

namespace cheri::compiler {

class BoundsChecks {
public:
  BoundsChecks(Tags &tags, const Provenance &provenance, ClassTables &tables)
      : tags_(tags), provenance_(provenance), tables_(tables) {}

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

  Tags &tags_;
  const Provenance &provenance_;
  ClassTables &tables_;
};

} // namespace cheri::compiler
