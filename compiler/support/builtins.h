// Calls that the compiler implements itself: the sysroot's, and its own notes between stages.
#pragma once

#include "cheri/abi.h"

#include <llvm/IR/IRBuilder.h>

namespace cheri::compiler {

/// No input may define or use a name with this prefix.
inline constexpr llvm::StringLiteral kReservedPrefix = "cheri.";

// From <cheri/builtins.h>.
inline constexpr llvm::StringLiteral kHost = "__cheri_host";
inline constexpr llvm::StringLiteral kHostPointer = "__cheri_host_pointer";
inline constexpr llvm::StringLiteral kReadable = "__cheri_readable";
inline constexpr llvm::StringLiteral kUnwind = "__cheri_unwind";

/// `ptr (i64)`: a cast that the source wrote, as opposed to one that the optimiser made.
inline constexpr llvm::StringLiteral kCast = "cheri.cast";
/// `void (ptr)`: seems to read and write a local, so that its other accesses are not dead.
inline constexpr llvm::StringLiteral kPin = "cheri.pin";
/// `ptr (ptr)`: its argument, though the optimiser cannot tell.
inline constexpr llvm::StringLiteral kConcealed = "cheri.concealed";
/// `void (i8 check)`: faults.
inline constexpr llvm::StringLiteral kFault = "cheri.fault";
/// `i1 ()` and `void (i1)`: read and write `Context::unwinding`.
inline constexpr llvm::StringLiteral kIsUnwinding = "cheri.is_unwinding";
inline constexpr llvm::StringLiteral kSetUnwinding = "cheri.set_unwinding";
/// `i1 (ptr capability, i64 address, i64 size, i1 store)`: whether such an access is allowed. The
/// size must be below 2^63.
inline constexpr llvm::StringLiteral kCovers = "cheri.covers";

/// Calls a function of the sysroot, declaring it if need be.
llvm::CallInst *callByName(llvm::IRBuilderBase &builder, llvm::StringRef name, llvm::Type *result,
                           llvm::ArrayRef<llvm::Value *> arguments);

/// Calls one of the `cheri.` builtins likewise.
llvm::CallInst *callBuiltin(llvm::IRBuilderBase &builder, llvm::StringRef name, llvm::Type *result,
                            llvm::ArrayRef<llvm::Value *> arguments);

void callFault(llvm::IRBuilderBase &builder, abi::Check check);

/// Whether `value` calls the host.
bool isHostCall(const llvm::Value &value);

/// Whether `call` enters a function of the sandbox, rather than an intrinsic, builtin or assembly.
bool callsSandboxedCode(const llvm::CallBase &call);

/// The function that `call` enters, if it names it and agrees with it on the signature.
llvm::Function *directCallee(const llvm::CallBase &call);

} // namespace cheri::compiler
