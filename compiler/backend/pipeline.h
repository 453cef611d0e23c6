// The stages that take a merged program to native code, in order.
#pragma once

#include "backend/code_generation.h"
#include "capabilities/instrument.h"

namespace cheri::compiler {

/// Generates only what the verifier has accepted, and writes that to `irFile` if one is named.
/// `module` is left half compiled.
llvm::Expected<NativeCode> sandboxProgram(llvm::Module &module, llvm::TargetMachine &machine,
                                          const ClassOptions &options, Locations &locations,
                                          Combiner combine, llvm::StringRef irFile);

} // namespace cheri::compiler
