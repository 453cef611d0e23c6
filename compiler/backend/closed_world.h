// A sandbox class binds to nothing outside itself.
#pragma once

#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// Makes every symbol but the exported functions internal, and resolves aliases and weak
/// references.
llvm::Error closeWorld(llvm::Module &module);

/// Refuses each use of a symbol that nothing defines.
llvm::Error checkAllDefined(llvm::Module &module);

} // namespace cheri::compiler
