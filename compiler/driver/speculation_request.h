// Code is generated at the link, so an object carries its `-fspectre` there.
#pragma once

#include "support/speculation.h"

#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// The flag that asks for `speculation`.
llvm::StringRef flagFor(Speculation speculation);

void requestSpeculation(llvm::Module &module, Speculation speculation);

/// The strongest request of all the objects that were merged into `module`.
Speculation requestedSpeculation(const llvm::Module &module);

} // namespace cheri::compiler
