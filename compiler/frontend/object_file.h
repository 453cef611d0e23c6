// Reads the bitcode of an object.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBufferRef.h>

namespace cheri::compiler {

/// Parses, verifies and admits `bitcode`, whoever wrote it.
llvm::Expected<std::unique_ptr<llvm::Module>> readObject(llvm::MemoryBufferRef bitcode,
                                                         llvm::LLVMContext &context);

} // namespace cheri::compiler
