// An IRBuilder that also speaks of the capability machine: the context, descriptors and the shadow.
#pragma once

#include "capabilities/class_tables.h"
#include "support/check_call.h"

#include <llvm/IR/IRBuilder.h>

namespace cheri::compiler {

/// The kinds of memory. The second optimiser is told that only the last overlaps any other.
enum class Space : uint8_t { Sandbox, Shadow, Bounds, Masks, Context, ShadowAndMasks };

void setSpace(llvm::Instruction &access, Space space);
bool isInSpace(const llvm::Instruction &access, Space space);

/// An attribute of a call of `kShadowOf` or `kStoreTags` whose word may well be plain data. Its
/// block then often holds no tags, so that case is quick, and keeps the shadow out of the cache.
inline constexpr llvm::StringLiteral kOftenData = "cheri-often-data";

/// It builds inside a function whose first parameter is the descriptor table, which the context
/// precedes. In registers a tag has 64 bits, so that it can index the table as it is.
class MachineBuilder : public llvm::IRBuilder<> {
public:
  using IRBuilder::IRBuilder;

  [[nodiscard]] llvm::Value *table() const {
    return table_ ? table_ : GetInsertBlock()->getParent()->getArg(0);
  }
  /// For a function that the host calls, which receives the context instead.
  void useContext(llvm::Value *context) { table_ = offset(context, abi::kTableOffset); }

  llvm::IntegerType *tagType() { return getInt64Ty(); }
  llvm::ConstantInt *getTag(abi::Tag tag) { return getInt64(tag); }
  /// Convert a tag from and to the 32 bits that it has in memory and in the runtime.
  llvm::Value *widenTag(llvm::Value *tag) { return CreateZExt(tag, tagType(), "tag"); }
  llvm::Value *narrowTag(llvm::Value *tag) { return CreateTrunc(tag, getInt32Ty()); }

  /// Members of the context are read anew after each call, which is cheaper than spilling them.
  llvm::Value *load(size_t member, llvm::Type *type);
  void store(size_t member, llvm::Value *value);
  void storeWord(size_t member, llvm::Value *value, llvm::Value *tag);

  /// Calls the function in a member of the context. `only` is the one space that it touches.
  llvm::CallInst *callHelper(size_t member, llvm::Type *result,
                             llvm::ArrayRef<llvm::Value *> arguments,
                             std::optional<Space> only = std::nullopt);

  llvm::Value *descriptor(llvm::Value *tag, size_t member);
  void setDescriptor(llvm::Value *tag, size_t member, llvm::Value *value);

  /// Whether the capability of `tag` refuses an access that starts at `address`.
  llvm::Value *isBelowBase(llvm::Value *tag, llvm::Value *address);
  /// Whether it refuses one that ends before `end`. Sound only if the start passed `isBelowBase`
  /// and the size is below 2^63, since `end` cannot then have wrapped.
  llvm::Value *isPastEnd(llvm::Value *tag, llvm::Value *end, bool isStore);
  /// Either, for a size below 2^63.
  llvm::Value *isOutside(llvm::Value *tag, llvm::Value *address, llvm::Value *size, bool isStore);

  /// Faults unless the capability of `tag` passes these comparisons. Where speculation is masked,
  /// it returns the address to use from here on, and elsewhere null.
  llvm::Value *check(llvm::Value *tag, llvm::Value *address, const Bounds &bounds, uint32_t site);

  /// Faults if the native stack has no room for a call.
  void checkNativeStack(uint32_t site);

  /// Where speculation matters, waits until the branches so far are decided.
  void barrier();

  /// These give `word`, as `kOpaque` and `kLength` do.
  llvm::Value *opaque(llvm::Value *word);
  llvm::Value *length(llvm::Value *word);

  /// Whether the capability of `tag` may have held a tag; or whether it can from now on.
  llvm::Value *holdsTags(llvm::Value *tag);
  llvm::Value *acceptsTags(llvm::Value *tag);

  /// These are `kShadowOf` and `kStoreTags`, for an address that has passed its check.
  llvm::CallInst *findShadow(llvm::Value *tag, llvm::Value *address, bool isOftenData);
  void storeTags(llvm::Value *tag, llvm::Value *address, int64_t offset, llvm::Value *tags,
                 bool isOftenData);

  /// The mask of every capability that may hold tags.
  llvm::Value *regionMask() { return load(offsetof(abi::Context, tagMask), getInt64Ty()); }

  /// Where the tag of the word at `address` is kept, if that is in the region.
  llvm::Value *shadowInRegion(llvm::Value *address);

  /// The address in a pointer, or the bits of a number, in 64 bits.
  llvm::Value *toWord(llvm::Value *value);
  llvm::Value *fromWord(llvm::Value *word, llvm::Type *type);
  llvm::Value *offset(llvm::Value *address, int64_t bytes);

  /// Branches to a new, cold block if `condition` holds, and carries on inside that block. Its
  /// terminator leads back to what followed.
  void enterUnlikely(llvm::Value *condition, bool returns = true);

  /// Reports a fault. The caller ends the block. Null stands for what the site does not use.
  void fault(uint32_t site, llvm::Value *address = nullptr, llvm::Value *tag = nullptr,
             llvm::Value *size = nullptr);
  /// Faults if `condition` holds, and carries on where it does not.
  void faultIf(llvm::Value *condition, uint32_t site, llvm::Value *address = nullptr,
               llvm::Value *tag = nullptr, llvm::Value *size = nullptr);

private:
  llvm::Value *claimOfCheck();
  llvm::Value *memberAddress(size_t member);
  llvm::Value *descriptorAddress(llvm::Value *tag, size_t member);

  llvm::Value *table_ = nullptr;
};

} // namespace cheri::compiler
