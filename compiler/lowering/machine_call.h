// Calls that lowering makes to the capability machine, as the sysroot would.
#pragma once

#include "cheri/machine_calls.h"
#include "support/builtins.h"

#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// `builtin` is `kHost` or `kHostPointer`. `operands` follow the service and the operation.
inline llvm::CallInst *callMachine(llvm::IRBuilderBase &builder, llvm::StringRef builtin,
                                   llvm::Type *result, CheriMachineCall operation,
                                   llvm::ArrayRef<llvm::Value *> operands) {
  llvm::SmallVector<llvm::Value *> arguments{builder.getInt32(CHERI_SERVICE_MACHINE),
                                             builder.getInt32(operation)};
  llvm::append_range(arguments, operands);
  auto *type = llvm::FunctionType::get(result, {builder.getInt32Ty(), builder.getInt32Ty()},
                                       /*isVarArg=*/true);
  llvm::CallInst *call = builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(builtin, type), arguments);
  call->setDoesNotThrow();
  return call;
}

} // namespace cheri::compiler
