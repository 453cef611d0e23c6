// Lays out the globals. Variables go into images that each sandbox or thread copies, and are
// reached through the context. Constants with no pointers stay in the class, for all to share.
#pragma once

#include "capabilities/accesses.h"
#include "capabilities/function_table.h"
#include "support/refusals.h"

namespace cheri::compiler {

class Globals {
public:
  Globals(llvm::ArrayRef<llvm::GlobalVariable *> globals, const ProvenAccesses &proven,
          const FunctionTable &functions, Refusals &refusals);

  /// The zero tag if the global needs no descriptor.
  llvm::Value *tagOf(MachineBuilder &builder, llvm::GlobalVariable &global) const;

  /// Whether the global lies outside sandbox memory, and so has no shadow.
  [[nodiscard]] bool isShared(llvm::GlobalVariable &global) const;

  /// The members of `abi::Class` from `objects` to `threadLocals`.
  llvm::SmallVector<llvm::Constant *> write(TableWriter &writer) const;

  /// Points the instrumented code at the places of the globals, and erases them.
  void replaceUses();

private:
  struct Place {
    llvm::GlobalVariable *global;
    abi::Storage storage;
    uint64_t offset = 0;
    /// A tag, or for a thread-local the distance from the first one's.
    std::optional<abi::Tag> tag;
    /// What stands for a shared constant.
    llvm::GlobalVariable *bytes = nullptr;
  };
  struct Image {
    std::string bytes;
    std::vector<abi::Relocation> relocations;
    uint64_t size = 0;
    llvm::Align alignment = llvm::Align(8);
  };

  void layOut(Place &place);
  void fill(Place &place, const FunctionTable &functions, Refusals &refusals);

  llvm::MapVector<llvm::GlobalVariable *, Place> places_;
  Image data_;
  Image threadLocals_;
};

} // namespace cheri::compiler
