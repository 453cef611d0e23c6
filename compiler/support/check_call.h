// A bounds check, as it stands in the IR from instrumentation until code generation.
#pragma once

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

/// `void (ptr table, i64 tag, ptr address, i32 first, i32 loadEnd, i32 storeEnd, i32 site)`. It
/// returns only if the comparisons hold, so nothing that it guards can move above it.
inline constexpr llvm::StringLiteral kCheck = "cheri.check";

/// `i64 (ptr table, i64 tag)`: the capability's tag mask, once `abi::kNoTagsYet` has been lifted.
inline constexpr llvm::StringLiteral kMaskForStore = "cheri.mask_for_store";

struct CheckCall {
  /// Stands for a comparison that is left out.
  static constexpr int32_t kAbsent = INT32_MIN;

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
