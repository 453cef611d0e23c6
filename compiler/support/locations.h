// The source positions that fault reports print.
#pragma once

#include "cheri/abi.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <vector>

namespace cheri::compiler {

class Locations {
public:
  /// Returns the index of the location, which is added if it is new.
  uint32_t add(llvm::StringRef function, llvm::StringRef file, uint32_t line, uint32_t caller) {
    const abi::Location location{addString(function), addString(file), line, caller};
    const auto [place, isNew] =
        indices_.try_emplace({location.function, location.file, line, caller}, entries_.size());
    if (isNew)
      entries_.push_back(location);
    return place->second;
  }

  uint32_t add(const llvm::DILocation *location) {
    if (!location)
      return abi::kNone;
    return add(location->getScope()->getSubprogram()->getName(), location->getFilename(),
               location->getLine(), add(location->getInlinedAt()));
  }

  [[nodiscard]] llvm::ArrayRef<abi::Location> entries() const { return entries_; }
  [[nodiscard]] llvm::StringRef strings() const { return strings_; }

private:
  uint32_t addString(llvm::StringRef text) {
    const auto [place, isNew] = offsets_.try_emplace(text, strings_.size());
    if (isNew)
      strings_.append(text).push_back('\0');
    return place->second;
  }

  std::vector<abi::Location> entries_;
  llvm::DenseMap<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>, uint32_t> indices_;
  std::string strings_;
  llvm::StringMap<uint32_t> offsets_;
};

} // namespace cheri::compiler
