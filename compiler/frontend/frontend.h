// The half of the compiler that runs on each translation unit. It rewrites what has a portable
// meaning and refuses the rest. It runs again on every input of a link, since those are hostile.
#pragma once

#include "support/refusals.h"

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

namespace cheri::compiler {

inline constexpr llvm::StringLiteral kTriple = "x86_64-unknown-linux-musl";
inline constexpr llvm::StringLiteral kDataLayout =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// Stands in for every personality routine. Nothing defines or calls it.
inline constexpr llvm::StringLiteral kPersonality = "cheri.personality";

/// Runs all of the steps below.
llvm::Error admit(llvm::Module &module);

/// Splits C++ coroutines into ordinary functions, with their frames on the heap.
void lowerCoroutines(llvm::Module &module);

/// Turns the annotations that -fsubobject-bounds puts on members into marks for the link.
void markMembers(llvm::Function &function);

/// Replaces the idioms of inline assembly that we know with IR, and refuses the others.
void lowerInlineAssembly(llvm::Function &function, Refusals &refusals);

/// The only assembly left after lowering. None of it touches memory.
enum class Assembly : uint8_t {
  Other,
  Opaque, ///< Returns its argument, which the optimiser cannot see.
  Keep,   ///< Keeps its argument computed.
  Cpuid,
};
Assembly classifyAssembly(const llvm::Value &value);

/// Turns masked, gathered and other special vector accesses into plain loads and stores.
void lowerVectorAccesses(llvm::Function &function);

/// Turns the operations that code generation would hand to the host's libm into calls to ours.
void lowerMathToCalls(llvm::Function &function);

/// Refuses whatever is not on the allow-lists of globals, types, instructions and intrinsics.
void checkAllowLists(const llvm::Module &module, Refusals &refusals);

} // namespace cheri::compiler
