// Our objects are ELF files with the bitcode in one section, so that any ar, ranlib and strip can
// handle them. A sandbox class keeps that section too, so that it can be linked like a library.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBufferRef.h>

namespace cheri::compiler {

/// A relocatable ELF file that holds `module`, and no code.
std::string wrapBitcode(const llvm::Module &module);

/// The bitcode in `file`, which may also be bare bitcode. Refuses native code.
llvm::Expected<llvm::MemoryBufferRef> unwrapBitcode(llvm::MemoryBufferRef file);

llvm::Error writeFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace cheri::compiler
