#include "capabilities/bounds_checks.h"

#include "support/builtins.h"
#include "support/caution.h"
#include "support/ir.h"
#include "support/objects.h"

using namespace llvm;

namespace cheri::compiler {

std::optional<uint64_t> BoundsChecks::constantSize(MachineBuilder &builder, Value *pointer) const {
  if (!mayReplaceChecks(*builder.GetInsertBlock()->getParent()))
    return std::nullopt;
  return objectSize(*provenance_.rootOf(pointer));
}

Value *BoundsChecks::refuses(MachineBuilder &builder, Value *pointer, Value *address, Value *size,
                             bool isStore) {
  Value *root = provenance_.rootOf(pointer);
  const std::optional<uint64_t> known = constantSize(builder, pointer);
  if (!known)
    return builder.isOutside(tags_.of(pointer), address, size, isStore);
  // The bounds of a local or a global are constants.
  if (const auto *global = dyn_cast<GlobalVariable>(root);
      isStore && global && global->isConstant())
    return builder.getTrue();
  Value *limit = builder.getInt64(*known);
  return builder.CreateOr(builder.CreateICmpUGT(size, limit),
                          builder.CreateICmpUGT(builder.CreateSub(address, builder.toWord(root)),
                                                builder.CreateSub(limit, size)));
}

Value *BoundsChecks::refuses(MachineBuilder &builder, const BoundsCheck &check) {
  int64_t first = INT64_MAX;
  int64_t end = INT64_MIN;
  for (const BoundsCheck::Member &member : check.members) {
    first = std::min(first, member.offset);
    end = std::max(end, member.offset + member.access.size);
  }
  return refuses(builder, check.address, builder.offset(builder.toWord(check.address), first),
                 builder.getInt64(end - first), check.bounds.storeEnd.has_value());
}

void BoundsChecks::emit(const BoundsCheck &check) {
  SmallVector<uint32_t, 4> sites;
  for (const auto &[access, offset] : check.members)
    sites.push_back(tables_.addSite(access.isStore ? abi::Check::Store : abi::Check::Load,
                                    access.instruction()->getDebugLoc(), offset, access.size,
                                    sites.size() + 1 < check.members.size()));
  Value *tag = tags_.of(check.address);
  const Access &access = check.members.front().access;
  MachineBuilder builder(access.instruction());
  Value *earlier = check.previous ? masked_[*check.previous] : nullptr;
  Value *&masked = masked_.emplace_back();
  if (access.size == 0)
    emitBlockCheck(access, tag, sites.front());
  else if (constantSize(builder, check.address))
    builder.faultIf(refuses(builder, check), sites.front(), check.address, tag);
  else
    masked = builder.check(tag, earlier ? earlier : check.address, check.bounds, sites.front());
  if (masked)
    redirect(check, masked, tag);
}

/// No bytes may be copied through any pointer at all, even a null one. Such a copy is skipped.
void BoundsChecks::emitBlockCheck(const Access &access, Value *tag, uint32_t site) {
  Instruction *block = access.instruction();
  BasicBlock *after = block->getParent()->splitBasicBlock(block->getNextNode());
  MachineBuilder builder(block);
  Value *pointer = access.pointer();
  // The source of a copy is checked first. The destination shares its length, and its barrier.
  auto &operation = cast<MemIntrinsic>(*block);
  if (!isCallTo(*operation.getLength(), kLength))
    operation.setLength(builder.CreateTrunc(builder.length(builder.toWord(access.length)),
                                            access.length->getType()));
  Value *size = builder.toWord(operation.getLength());
  builder.enterUnlikely(
      builder.CreateOr(builder.CreateIsNeg(size),
                       builder.isOutside(tag, builder.toWord(pointer), size, access.isStore)));
  builder.GetInsertBlock()->getTerminator()->setSuccessor(0, after);
  builder.faultIf(builder.CreateIsNotNull(size), site, pointer, tag, size);
  if (access.isStore)
    MachineBuilder(block).barrier();
}

/// Makes the accesses that rely on `check` depend on its result.
void BoundsChecks::redirect(const BoundsCheck &check, Value *masked, Value *tag) {
  for (const auto &[access, offset] :
       concat<const BoundsCheck::Member>(check.members, check.followers)) {
    *access.address = MachineBuilder(access.instruction()).offset(masked, offset);
    tags_.set({access.pointer()}, tag);
  }
}

void BoundsChecks::emitAlignmentCheck(const Access &access) {
  if (access.size <= 1)
    return;
  Value *tag = tags_.of(access.pointer());
  MachineBuilder builder(access.instruction());
  builder.faultIf(
      builder.CreateIsNotNull(builder.CreateAnd(builder.toWord(access.pointer()), access.size - 1)),
      tables_.addSite(abi::Check::Alignment, builder.getCurrentDebugLocation(), 0, access.size),
      access.pointer(), tag);
}

Value *BoundsChecks::emitCovers(CallInst &call) {
  Value *root = call.getArgOperand(0);
  Value *tag = tags_.of(root);
  MachineBuilder builder(&call);
  Value *refused = refuses(builder, root, call.getArgOperand(1), call.getArgOperand(2),
                           cast<Constant>(call.getArgOperand(3))->isOneValue());
  return builder.CreateAnd(callBuiltin(builder, kMaySkipChecks, builder.getInt1Ty(),
                                       {builder.getInt32(covers_++), root, tag}),
                           builder.CreateNot(refused));
}

Value *BoundsChecks::emitReadable(CallInst &call) {
  Value *tag = tags_.of(call.getArgOperand(0));
  MachineBuilder builder(&call);
  Value *address = builder.toWord(call.getArgOperand(0));
  Value *rest = builder.CreateBinaryIntrinsic(
      Intrinsic::usub_sat, builder.descriptor(tag, offsetof(abi::Descriptor, loadEnd)), address);
  return builder.CreateSelect(builder.isBelowBase(tag, address), builder.getInt64(0), rest);
}

} // namespace cheri::compiler
