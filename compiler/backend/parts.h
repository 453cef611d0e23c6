// Shares out the parts of a large program among the processor's cores.
#pragma once

#include "backend/code_generation.h"

#include <optional>
#include <vector>

namespace cheri::compiler {

using Generator = llvm::function_ref<std::optional<NativeCode>(size_t index)>;

/// Calls `generate` for each of `count` parts, in a process of its own. It gives nothing if any
/// part fails. No other thread may be running.
std::vector<NativeCode> runParts(size_t count, Generator generate);

} // namespace cheri::compiler
