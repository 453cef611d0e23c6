// Turns one function into its checked form.
#pragma once

#include "capabilities/globals.h"
#include "capabilities/tag_flow.h"

namespace cheri::compiler {

/// What the functions of a program share while they are instrumented.
struct Program {
  const ProvenAccesses &proven;
  const TagFlow &flow;
  FunctionTable &functions;
  const Globals &globals;
  ClassTables &tables;
  llvm::GlobalVariable &atomicLocks;
  bool derivesCapabilities;

  /// Each function's replacement, which takes the context and tags.
  struct Checked {
    llvm::Function *function;
    Signature signature;
  };
  llvm::MapVector<llvm::Function *, Checked> checked;
};

/// Instruments the body of `original`, which has been moved to its replacement.
void instrumentFunction(llvm::Function &original, Program &program);

} // namespace cheri::compiler
