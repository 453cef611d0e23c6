// Calls of the form `(*env)->function(env, ...)`.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <optional>

namespace cheri::compiler {

/// The sysroot's table of JNI functions, or null in a program.
llvm::GlobalVariable *jniFunctionTable(llvm::Module &module);

/// A call of that form. A virtual call looks the same until its table is known.
struct TableCall {
  llvm::LoadInst *table;
  /// The index of the function in the table.
  uint64_t place;

  static std::optional<TableCall> at(llvm::Instruction &instruction);
};

/// Makes each such call a direct one, for when its table turns out to be the sysroot's.
void callJniDirectly(llvm::Module &module);

} // namespace cheri::compiler
