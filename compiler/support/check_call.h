// A bounds check, as it stands in the IR from instrumentation until code generation.
#pragma once

#include "verifier/vocabulary.h"

#include <llvm/IR/IRBuilder.h>

#include <optional>

namespace cheri::compiler {

/// The comparisons of a check, as offsets from its address: the first byte against the capability's
/// base, and the byte after the last against each of its ends.
struct Bounds {
  std::optional<int64_t> first;
  std::optional<int64_t> loadEnd;
  std::optional<int64_t> storeEnd;
};

using verifier::kAbsent;
using verifier::kCheck;
using verifier::kLength;
using verifier::kMaskForStore;
using verifier::kMaskingCheck;
using verifier::kMaySkipChecks;
using verifier::kOpaque;
using verifier::kShadowOf;
using verifier::kStoreTags;

/// The operands of `kCheck` or `kMaskingCheck`. Neither returns unless the comparisons hold, so
/// nothing that it guards can move above it.
struct CheckCall {
  llvm::Value *table;
  llvm::Value *tag;
  llvm::Value *address;
  Bounds bounds;
  uint32_t site;

  static CheckCall of(const llvm::CallInst &call) {
    const auto number = [&](unsigned index) {
      return llvm::cast<llvm::ConstantInt>(call.getArgOperand(index))->getSExtValue();
    };
    const auto offset = [&](unsigned index) {
      return number(index) == kAbsent ? std::nullopt : std::optional(number(index));
    };
    return {call.getArgOperand(0),
            call.getArgOperand(1),
            call.getArgOperand(2),
            {offset(3), offset(4), offset(5)},
            static_cast<uint32_t>(number(6))};
  }

  [[nodiscard]] llvm::SmallVector<llvm::Value *, 7> arguments(llvm::IRBuilderBase &builder) const {
    const auto offset = [&](std::optional<int64_t> value) {
      return llvm::ConstantInt::getSigned(builder.getInt32Ty(), value.value_or(kAbsent));
    };
    return {table,
            tag,
            address,
            offset(bounds.first),
            offset(bounds.loadEnd),
            offset(bounds.storeEnd),
            builder.getInt32(site)};
  }
};

} // namespace cheri::compiler
