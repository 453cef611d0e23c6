// The functions that can be entered through a pointer or by the host. Each has a sealed tag, and
// those of one signature have consecutive tags, so one range test checks an indirect call.
#pragma once

#include "capabilities/machine_builder.h"
#include "capabilities/signature.h"
#include "support/table_writer.h"

#include <llvm/ADT/MapVector.h>

namespace cheri::compiler {

/// Whether the host may look a function up by this name.
bool isExported(const llvm::GlobalValue &function);

class FunctionTable {
public:
  explicit FunctionTable(llvm::Module &module);

  [[nodiscard]] bool contains(const llvm::Function &function) const {
    return tags_.contains(&function);
  }
  [[nodiscard]] abi::Tag tagOf(const llvm::Function &function) const {
    return tags_.lookup(&function);
  }
  /// The first tag after those of the functions.
  [[nodiscard]] abi::Tag endTag() const;

  /// Emits the check of a call of this `type`, and returns the code to call. That is never the
  /// pointer itself: it is read from the table.
  llvm::Value *resolve(MachineBuilder &builder, llvm::FunctionType *type, llvm::Value *pointer,
                       llvm::Value *tag, ClassTables &tables);

  /// Returns `Class::functions`. It names the functions as they were before instrumentation.
  llvm::Constant *write(TableWriter &writer, ClassTables &tables);

private:
  struct Group {
    llvm::SmallVector<llvm::Function *> functions;
    size_t first = 0;
  };
  /// Whether the pointer is one of `group`'s functions, and if so its code.
  std::pair<llvm::Value *, llvm::Value *> match(MachineBuilder &builder, const Group &group,
                                                llvm::Value *pointer, llvm::Value *tag);
  llvm::Function *adapterFor(llvm::FunctionType *type, ClassTables &tables);
  llvm::Function *invokerFor(llvm::FunctionType *type, ClassTables &tables);

  llvm::Module &module_;
  /// Keyed by type, with pointers spelt as integers.
  llvm::MapVector<llvm::FunctionType *, Group> groups_;
  llvm::DenseMap<const llvm::Function *, abi::Tag> tags_;
  llvm::GlobalVariable *code_;
  llvm::DenseMap<llvm::FunctionType *, llvm::Function *> adapters_;
  llvm::DenseMap<llvm::FunctionType *, llvm::Function *> invokers_;
};

} // namespace cheri::compiler
