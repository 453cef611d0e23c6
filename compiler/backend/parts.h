// Shares out the generation of a large program's code among the processor's cores.
#pragma once

#include "backend/code_generation.h"

#include <optional>
#include <vector>

namespace cheri::compiler {

using Generator = llvm::function_ref<std::optional<NativeCode>(llvm::Module &)>;

/// Calls `generate` for each part of `module`, in a process of its own. The parts depend only on
/// the module, so that every machine makes the same file. Their objects refer to each other.
///
/// It gives nothing if the module is small, or if any part fails: the caller then generates it
/// whole, and sees the error itself. No other thread may be running.
std::vector<NativeCode> generateInParts(llvm::Module &module, Generator generate);

} // namespace cheri::compiler
