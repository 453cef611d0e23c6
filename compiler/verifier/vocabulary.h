// The names by which checked IR speaks to the verifier. With <cheri/abi.h>, this is all that the
// verifier and the capability pass have in common.
#pragma once

#include <llvm/IR/Instructions.h>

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

/// `i64 (ptr table, i64 tag)`: the capability's tag mask, once `abi::kNoTagsYet` has been lifted.
inline constexpr llvm::StringLiteral kMaskForStore = "cheri.mask_for_store";
/// `void (ptr table, i64 tag, ptr shadow, i32 stored)`: lifts it likewise, and then stores unless
/// the capability's mask is zero.
inline constexpr llvm::StringLiteral kStoreTag = "cheri.store_tag";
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

} // namespace cheri::verifier
