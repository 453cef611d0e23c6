// The tables behind `dlopen`, `dlsym` and `dladdr`, which work on what has been linked. They are
// plain data that the sysroot reads, so nothing trusts them.
#pragma once

#include "driver/merger.h"

namespace cheri::compiler {

/// It does nothing for a program that uses none of those functions.
class SymbolTable {
public:
  /// `libraries` are the files of the link's inputs.
  SymbolTable(llvm::Module &program, Merger &merger, std::vector<std::string> libraries);

  /// Call it once the inputs have been resolved. A string that spells an offered symbol links it.
  llvm::Error addInputs();
  /// Likewise once the sysroot has been. It then defines the tables.
  llvm::Error addSysroot(llvm::StringRef className);

private:
  [[nodiscard]] llvm::Error resolveSpelled();
  [[nodiscard]] int originOf(llvm::StringRef symbol) const;

  llvm::Module &program_;
  Merger &merger_;
  std::vector<std::string> libraries_;
  std::vector<std::string> spelled_;
  /// The symbols to list if they turn out to be defined, and their origins.
  std::vector<std::pair<std::string, int>> symbols_;
};

} // namespace cheri::compiler
