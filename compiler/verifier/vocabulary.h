// The names by which checked IR speaks to the verifier. With <cheri/abi.h>, this is all that the
// verifier and the capability pass have in common.
#pragma once

#include "cheri/abi.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <array>

namespace cheri::verifier {

/// `void (ptr table, i64 tag, ptr address, i32 first, i32 loadEnd, i32 storeEnd, i32 site)`. It
/// returns only if `address + first` is at or above the capability's base, and the byte before
/// `address + loadEnd` or `address + storeEnd` is below that end.
inline constexpr llvm::StringLiteral kCheck = "cheri.check";
/// The same, but returns its address. If the processor has run on past a check that fails, what it
/// returns is far from any memory.
inline constexpr llvm::StringLiteral kMaskingCheck = "cheri.masking_check";
/// An offset that stands for a comparison that is left out.
inline constexpr int32_t kAbsent = INT32_MIN;

/// `i64 (ptr table, i64 tag)`: lifts `abi::kNoTagsYet`, and gives zero unless the capability then
/// holds tags.
inline constexpr llvm::StringLiteral kMaskForStore = "cheri.mask_for_store";
/// `ptr (ptr table, i64 tag, ptr address, i1 isChecked)`: where to read the tag of the word at
/// `address`, or zeroes if the capability holds no tags. With `isChecked` it is quicker, but the
/// address must be within `kShadowReach` of what this same capability has been found to allow.
inline constexpr llvm::StringLiteral kShadowOf = "cheri.shadow_of";
/// `void (ptr table, i64 tag, ptr address, i1 isChecked, i32 offset, tags)`: lifts
/// `abi::kNoTagsYet`, and stores the tags of one, two or four words from `address + offset` on,
/// unless the capability holds no tags. The offset is whole words, and within `kShadowReach`.
inline constexpr std::array<llvm::StringLiteral, 3> kStoreTags{
    "cheri.store_tag", "cheri.store_two_tags", "cheri.store_four_tags"};
inline constexpr int64_t kShadowReach = abi::kRegionMargin / 2;
inline constexpr unsigned kIsCheckedOperand = 3;

/// `i64 (i64)`: its argument, which keeps the optimiser from rewriting what uses it.
inline constexpr llvm::StringLiteral kOpaque = "cheri.opaque";
/// The same, for a number of which the verifier needs to know only what it is compared with.
inline constexpr llvm::StringLiteral kLength = "cheri.length";
/// `i1 (i32 number, ptr root, i64 tag)`: either answer is correct. It is part of the test in front
/// of a loop without checks, and notes which tag they would need to be put back.
inline constexpr llvm::StringLiteral kMaySkipChecks = "cheri.may_skip_checks";

/// Attributes of a function: how many of its last parameters, and of its last results, are tags.
inline constexpr llvm::StringLiteral kParameterTags = "cheri-parameter-tags";
inline constexpr llvm::StringLiteral kResultTags = "cheri-result-tags";

/// The target features of a function that makes no indirect call or jump that can be predicted.
inline constexpr llvm::StringLiteral kRetpolines =
    "+retpoline-indirect-calls,+retpoline-indirect-branches";

inline bool calls(const llvm::Value &value, llvm::StringRef builtin) {
  const auto *call = llvm::dyn_cast<llvm::CallInst>(&value);
  const llvm::Function *callee = call ? call->getCalledFunction() : nullptr;
  return callee && callee->isDeclaration() && callee->getName() == builtin;
}

inline bool storesTags(const llvm::Value &value) {
  return llvm::any_of(kStoreTags, [&](llvm::StringRef name) { return calls(value, name); });
}

/// Whether a call of `kShadowOf` or `kStoreTags` has `isChecked`.
inline bool claimsCheck(const llvm::CallInst &call) {
  const auto *flag = llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(kIsCheckedOperand));
  return flag && flag->isOne();
}

} // namespace cheri::verifier
