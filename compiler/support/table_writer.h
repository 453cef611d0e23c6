// Writes the structures of <cheri/abi.h> as read-only data of a module.
#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

namespace cheri::compiler {

class TableWriter {
public:
  explicit TableWriter(llvm::Module &module) : module_(module) {}

  [[nodiscard]] llvm::Constant *integer(uint64_t value, unsigned bits = 64) const {
    return llvm::ConstantInt::get(llvm::IntegerType::get(module_.getContext(), bits), value);
  }

  /// A `T`, whose members are given in order.
  template <typename T>
  [[nodiscard]] llvm::Constant *record(llvm::ArrayRef<llvm::Constant *> members) const {
    llvm::Constant *record = llvm::ConstantStruct::getAnon(members);
    if (module_.getDataLayout().getTypeAllocSize(record->getType()) != sizeof(T))
      llvm::reportFatalInternalError("a table does not match <cheri/abi.h>");
    return record;
  }

  llvm::GlobalVariable *define(llvm::Constant *contents, const llvm::Twine &name = "cheri.table") {
    auto *global = new llvm::GlobalVariable(module_, contents->getType(), true,
                                            llvm::GlobalValue::PrivateLinkage, contents, name);
    global->setAlignment(llvm::Align(8));
    return global;
  }

  llvm::Constant *string(llvm::StringRef text) {
    llvm::GlobalVariable *global =
        define(llvm::ConstantDataArray::getString(module_.getContext(), text));
    global->setAlignment(llvm::Align());
    global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    return global;
  }

  /// An `abi::Table` of constants that all have one type.
  llvm::Constant *table(llvm::ArrayRef<llvm::Constant *> entries) {
    llvm::Type *type = entries.empty() ? integer(0)->getType() : entries.front()->getType();
    return view(llvm::ConstantArray::get(llvm::ArrayType::get(type, entries.size()), entries),
                entries.size());
  }

  /// An `abi::Table` of structures that hold no pointers, and whose padding is zero.
  template <typename T> llvm::Constant *plainTable(llvm::ArrayRef<T> entries) {
    const llvm::StringRef bytes(reinterpret_cast<const char *>(entries.data()),
                                entries.size() * sizeof(T));
    return view(llvm::ConstantDataArray::getString(module_.getContext(), bytes, false),
                entries.size());
  }

private:
  llvm::Constant *view(llvm::Constant *contents, size_t size) {
    return llvm::ConstantStruct::getAnon({define(contents), integer(size)});
  }

  llvm::Module &module_;
};

} // namespace cheri::compiler
