// The stages that take a merged program to checked IR, in order.
#pragma once

#include "capabilities/instrument.h"

#include <llvm/Target/TargetMachine.h>

namespace cheri::compiler {

/// Returns a new module, which the verifier has accepted. `module` is left half compiled.
llvm::Expected<std::unique_ptr<llvm::Module>> sandboxProgram(llvm::Module &module,
                                                             llvm::TargetMachine &machine,
                                                             const ClassOptions &options,
                                                             Locations &locations);

} // namespace cheri::compiler
