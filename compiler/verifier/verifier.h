// Reads the IR that goes to the code generator, and accepts it only if it cannot leave the sandbox.
// It shares no code with the capability pass, and allows no promise that the optimiser inferred.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Module.h>

#include <vector>

namespace cheri::verifier {

enum class Execution : uint8_t {
  InOrder,
  /// Any branch, those in checks too, may go the wrong way until the next barrier.
  Speculative,
};

struct Rejection {
  /// An instruction or a global.
  llvm::Value *where;
  llvm::StringRef reason;
};

/// Empty if the module is accepted. Each function is judged on its own, so after some have changed,
/// `only` those need to be looked at again.
std::vector<Rejection> verify(llvm::Module &module, Execution execution,
                              llvm::function_ref<bool(llvm::Function &)> only = nullptr);

} // namespace cheri::verifier
