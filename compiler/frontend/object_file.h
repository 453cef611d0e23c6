// An object file of ours is LLVM bitcode that `admit` has accepted.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBufferRef.h>

namespace cheri::compiler {

/// Parses, verifies and admits `bitcode`, whoever wrote it.
llvm::Expected<std::unique_ptr<llvm::Module>> readObject(llvm::MemoryBufferRef bitcode,
                                                         llvm::LLVMContext &context);

llvm::Error writeObject(const llvm::Module &module, llvm::StringRef path);

} // namespace cheri::compiler
