// Turns checked IR into native objects.
#pragma once

#include "support/locations.h"

#include <llvm/Target/TargetMachine.h>

namespace cheri::compiler {

class Part;

/// Also sets the options of LLVM that sandboxed code depends on.
std::unique_ptr<llvm::TargetMachine> createTargetMachine();

struct NativeCode {
  llvm::SmallString<0> object;
  uint64_t largestFrame = 0;
};

/// The section that holds all sandboxed code, and nothing else.
inline constexpr llvm::StringLiteral kCodeSection = "cheri_code";

/// Makes loops check against copies of the capabilities that cannot change while they run.
void cacheBounds(llvm::Module &module);

/// Makes one relocatable object out of several.
using Combiner = llvm::function_ref<llvm::Expected<std::string>(llvm::ArrayRef<std::string>)>;

/// Fails if the code would call anything of the host's but the few helpers that we allow.
llvm::Expected<NativeCode> generateCode(llvm::Module &module, llvm::TargetMachine &machine,
                                        Combiner combine);

/// Generates a large module in parts, and leaves it as it was. Each part is first given to
/// `prepare`, which may change that part's functions or turn it down.
///
/// It gives nothing if the module is small, or if any part fails. The caller then takes the module
/// whole, and so sees the error itself.
std::vector<NativeCode> generateParts(llvm::Module &module, llvm::TargetMachine &machine,
                                      llvm::function_ref<bool(const Part &)> prepare);

/// Fails as `generateCode` does.
llvm::Expected<NativeCode> joinParts(llvm::ArrayRef<NativeCode> parts, Combiner combine);

/// Compiles a module that only holds data.
llvm::SmallString<0> emitObject(llvm::Module &module, llvm::TargetMachine &machine);

/// Defines the `abi::Frames` of `code` in `module`.
llvm::Error describeFrames(const NativeCode &code, Locations &locations, llvm::Module &module);

} // namespace cheri::compiler
