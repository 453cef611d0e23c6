// Merges objects, and the archive members that they need, into one module.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>

#include <vector>

namespace cheri::compiler {

class Merger {
public:
  explicit Merger(llvm::Module &program);

  /// Merges an object now. Offers the members of an archive, or the contents of a sandbox class, to
  /// `resolve`: the first offer of a symbol wins, wherever on the command line it is needed.
  llvm::Error add(llvm::StringRef path, bool wholeArchive);

  /// Merges members until none defines one of `roots` or a symbol that is still undefined.
  llvm::Error resolve(llvm::ArrayRef<llvm::StringRef> roots);

  /// The file, or `archive(member)`, that first defined a symbol which has been merged.
  [[nodiscard]] llvm::StringRef fileOf(llvm::StringRef symbol) const {
    return origins_.lookup(symbol);
  }

private:
  llvm::Error merge(llvm::MemoryBufferRef object);
  void yieldToProgram(llvm::Module &library) const;
  llvm::Error offer(llvm::MemoryBufferRef object);
  llvm::Error addObject(llvm::MemoryBufferRef file, bool now);
  llvm::Error addArchive(llvm::MemoryBufferRef archive, bool whole);

  llvm::Module &program_;
  llvm::Linker linker_;
  std::string linkerComplaint_;
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> files_;
  llvm::StringSet<> memberNames_;
  llvm::StringSet<> sharedLibraries_;
  llvm::StringMap<llvm::MemoryBufferRef> offers_;
  llvm::StringMap<llvm::StringRef> origins_;
  llvm::DenseSet<const char *> merged_;
};

} // namespace cheri::compiler
