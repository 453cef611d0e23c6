#include "capabilities/bounds_checks.h"

#include "support/objects.h"

using namespace llvm;

namespace cheri::compiler {

Value *BoundsChecks::refuses(MachineBuilder &builder, Value *pointer, Value *address, Value *size,
                             bool isStore) {
  Value *root = provenance_.rootOf(pointer);
  const std::optional<uint64_t> known = objectSize(*root);
  if (!known) {
    Value *tag = tags_.of(pointer);
    return builder.CreateOr(builder.isBelowBase(tag, address),
                            builder.isPastEnd(tag, builder.CreateAdd(address, size), isStore));
  }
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
  if (access.size != 0) {
    if (objectSize(*provenance_.rootOf(check.address)))
      builder.faultIf(refuses(builder, check), sites.front(), check.address, tag);
    else
      builder.check(tag, check.address, check.bounds, sites.front());
    return;
  }
  // No bytes may be copied through any pointer at all, even a null one.
  Value *size = builder.toWord(access.length);
  Value *refused = builder.CreateOr(
      builder.CreateIsNeg(size),
      refuses(builder, check.address, builder.toWord(check.address), size, access.isStore));
  builder.enterUnlikely(refused);
  builder.faultIf(builder.CreateIsNotNull(size), sites.front(), check.address, tag, size);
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
  tags_.of(call.getArgOperand(0));
  MachineBuilder builder(&call);
  return builder.CreateNot(refuses(builder, call.getArgOperand(0), call.getArgOperand(1),
                                   call.getArgOperand(2),
                                   cast<Constant>(call.getArgOperand(3))->isOneValue()));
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
