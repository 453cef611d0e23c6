// The stages that take a merged program to checked IR, in order.
#pragma once

#include "support/locations.h"
#include "support/speculation.h"

#include <llvm/Target/TargetMachine.h>

namespace cheri::compiler {

struct ClassOptions {
  std::string name;
  /// For people to read.
  std::string description;
  Speculation speculation;
};

llvm::Error sandboxProgram(llvm::Module &module, llvm::TargetMachine &machine,
                           const ClassOptions &options, Locations &locations);

} // namespace cheri::compiler
