// What instrumentation records for the runtime, besides functions and globals.
#pragma once

#include "support/locations.h"

#include <llvm/ADT/SetVector.h>

#include <cstring>

namespace cheri::compiler {

class ClassTables {
public:
  explicit ClassTables(Locations &locations) : locations_(locations) {
    addLocalName("");
    addSite(abi::Check::Unreachable, nullptr);
  }

  /// For a check that only fails if the compiler has made a mistake.
  static constexpr uint32_t kImpossibleSite = 0;

  /// Returns the index of the new site.
  uint32_t addSite(abi::Check check, const llvm::DILocation *location, int32_t offset = 0,
                   uint32_t size = 0, bool continues = false) {
    abi::Site &site = sites_.emplace_back();
    std::memset(&site, 0, sizeof site);
    site.offset = offset;
    site.size = size;
    site.location = locations_.add(location);
    site.check = check;
    site.continues = continues;
    return sites_.size() - 1;
  }

  /// Returns the label of locals with this name. When labels run out, locals go nameless.
  uint64_t addLocalName(llvm::StringRef name) {
    if (localNames_.size() >> (64 - abi::kLabelShift))
      return labels_.lookup(name);
    const auto [place, isNew] = labels_.try_emplace(name, localNames_.size());
    if (isNew)
      localNames_.push_back(place->first());
    return place->second;
  }

  void addHostCall(uint32_t service, uint32_t operation) {
    hostCalls_.insert(service << 16 | std::min(operation, kAnyOperation));
  }
  static constexpr uint32_t kAnyOperation = 0xffff;

  [[nodiscard]] llvm::ArrayRef<abi::Site> sites() const { return sites_; }
  [[nodiscard]] llvm::ArrayRef<llvm::StringRef> localNames() const { return localNames_; }
  [[nodiscard]] llvm::ArrayRef<uint32_t> hostCalls() const { return hostCalls_.getArrayRef(); }

private:
  Locations &locations_;
  std::vector<abi::Site> sites_;
  llvm::StringMap<uint64_t> labels_;
  std::vector<llvm::StringRef> localNames_;
  llvm::SetVector<uint32_t> hostCalls_;
};

} // namespace cheri::compiler
