// Rewrites that leave the whole program with plain calls, branches and locals only. They add no
// authority: what they produce is checked like any other code.
#pragma once

#include "support/refusals.h"

#include <llvm/IR/Module.h>

namespace cheri::compiler {

// Before optimisation.

/// Defines `__cheri_run_constructors` and `__cheri_run_destructors`.
void lowerConstructors(llvm::Module &module);

/// Passes variadic arguments in a bounded local of the caller, through one more parameter.
void lowerVariadics(llvm::Module &module);

/// Has a function copy the structures that it takes by value.
void lowerByValue(llvm::Function &function);

/// Numbers the labels whose address is taken, and turns `goto *` into a switch over them.
void lowerComputedGoto(llvm::Function &function);

/// Makes `goto *labels[index]` a switch on the index, which takes one table instead of two.
void foldTablesOfLabels(llvm::Function &function);

/// Makes each call in a function that uses `setjmp` an invoke, which a `longjmp` unwinds to.
void lowerSetJump(llvm::Module &module);

// After optimisation.

/// Replaces invokes and landing pads with returns under `Context::unwinding`.
void lowerUnwinding(llvm::Module &module);

/// Has a thread call the host at every 256th atomic or volatile read that it may be waiting on.
void callOutWhileWaiting(llvm::Module &module);

/// Leaves every load and store with a whole number of bytes, and no aggregate; and leaves no
/// global inside a constant operand.
void normalise(llvm::Module &module);

/// The functions of <cheri/unwind.h> that these rewrites call.
inline constexpr llvm::StringLiteral kRaise = "__cheri_raise";
inline constexpr llvm::StringLiteral kRaised = "__cheri_raised";
inline constexpr llvm::StringLiteral kCatches = "__cheri_catches";
inline constexpr llvm::StringLiteral kCatchesException = "__cheri_catches_exception";
inline constexpr llvm::StringLiteral kJumpType = "__cheri_jump_type";

} // namespace cheri::compiler
