#include "capabilities/machine_builder.h"

#include "support/builtins.h"
#include "support/caution.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {

namespace {

Space spaceOfDescriptor(size_t member) {
  return member == offsetof(abi::Descriptor, tagMask) ? Space::Masks : Space::Bounds;
}

MDNode *typeOf(MDBuilder &metadata, Space space) {
  constexpr std::array kNames{"sandbox", "shadow",  "bounds",
                              "masks",   "context", "shadow and masks"};
  return metadata.createTBAAScalarTypeNode(kNames[static_cast<size_t>(space)],
                                           space == Space::Shadow || space == Space::Masks
                                               ? typeOf(metadata, Space::ShadowAndMasks)
                                               : metadata.createTBAARoot("cheri"));
}

MDNode *labelOf(LLVMContext &context, Space space) {
  MDBuilder metadata(context);
  MDNode *type = typeOf(metadata, space);
  return metadata.createTBAAStructTagNode(type, type, 0);
}

} // namespace

void setSpace(Instruction &access, Space space) {
  access.setMetadata(LLVMContext::MD_tbaa, labelOf(access.getContext(), space));
  access.setMetadata(LLVMContext::MD_tbaa_struct, nullptr);
}

bool isInSpace(const Instruction &access, Space space) {
  return access.getMetadata(LLVMContext::MD_tbaa) == labelOf(access.getContext(), space);
}

Value *MachineBuilder::memberAddress(size_t member) {
  return offset(table(), static_cast<int64_t>(member - abi::kTableOffset));
}

Value *MachineBuilder::load(size_t member, Type *type) {
  LoadInst *value = CreateLoad(type, memberAddress(member));
  setSpace(*value, Space::Context);
  return value;
}

void MachineBuilder::store(size_t member, Value *value) {
  setSpace(*CreateStore(value, memberAddress(member)), Space::Context);
}

void MachineBuilder::storeWord(size_t member, Value *value, Value *tag) {
  store(member + offsetof(abi::Word, value), value);
  store(member + offsetof(abi::Word, tag), narrowTag(tag));
}

CallInst *MachineBuilder::callHelper(size_t member, Type *result, ArrayRef<Value *> arguments,
                                     std::optional<Space> only) {
  SmallVector<Value *> all{memberAddress(0)};
  append_range(all, arguments);
  auto *type = FunctionType::get(
      result, map_to_vector(all, [](Value *value) { return value->getType(); }), false);

  CallInst *call = CreateCall(type, load(member, getPtrTy()), all);
  call->setDoesNotThrow();
  if (only)
    setSpace(*call, *only);
  return call;
}

Value *MachineBuilder::descriptorAddress(Value *tag, size_t member) {
  return offset(CreatePtrAdd(table(), tag), member);
}

Value *MachineBuilder::descriptor(Value *tag, size_t member) {
  LoadInst *value = CreateLoad(getInt64Ty(), descriptorAddress(tag, member));
  setSpace(*value, spaceOfDescriptor(member));
  return value;
}

void MachineBuilder::setDescriptor(Value *tag, size_t member, Value *value) {
  // The verifier must find these stores as they are, and later loads of the descriptor as loads.
  setSpace(*CreateStore(value, descriptorAddress(opaque(tag), member), /*isVolatile=*/true),
           spaceOfDescriptor(member));
}

Value *MachineBuilder::isBelowBase(Value *tag, Value *address) {
  return CreateICmpSLT(address, descriptor(tag, offsetof(abi::Descriptor, base)));
}

Value *MachineBuilder::isPastEnd(Value *tag, Value *end, bool isStore) {
  return CreateICmpUGT(end, descriptor(tag, isStore ? offsetof(abi::Descriptor, storeEnd)
                                                    : offsetof(abi::Descriptor, loadEnd)));
}

Value *MachineBuilder::isOutside(Value *tag, Value *address, Value *size, bool isStore) {
  Value *below = isBelowBase(tag, address);
  return CreateOr(below, isPastEnd(tag, CreateAdd(address, size), isStore));
}

Value *MachineBuilder::check(Value *tag, Value *address, const Bounds &bounds, uint32_t site) {
  const auto arguments = CheckCall{table(), tag, address, bounds, site}.arguments(*this);
  if (speculationOf(*GetInsertBlock()->getParent()) == Speculation::Mask) {
    CallInst *masked = callBuiltin(*this, kMaskingCheck, getPtrTy(), arguments);
    setSpace(*masked, Space::Bounds);
    return masked;
  }
  setSpace(*callBuiltin(*this, kCheck, getVoidTy(), arguments), Space::Bounds);
  barrier();
  return nullptr;
}

void MachineBuilder::checkNativeStack(uint32_t site) {
  Value *name = MetadataAsValue::get(Context, MDNode::get(Context, MDString::get(Context, "rsp")));
  Value *pointer = CreateIntrinsic(Intrinsic::read_register, {getInt64Ty()}, {name});
  faultIf(CreateICmpULT(pointer, load(offsetof(abi::Context, nativeStackLimit), getInt64Ty())),
          site);
}

void MachineBuilder::barrier() {
  if (speculationOf(*GetInsertBlock()->getParent()) != Speculation::Ignore)
    CreateIntrinsic(Intrinsic::x86_sse2_lfence, {});
}

Value *MachineBuilder::length(Value *word) {
  return callBuiltin(*this, kLength, getInt64Ty(), word);
}

Value *MachineBuilder::opaque(Value *word) {
  return callBuiltin(*this, kOpaque, getInt64Ty(), word);
}

Value *MachineBuilder::holdsTags(Value *tag) {
  LoadInst *lowHalf =
      CreateLoad(getInt32Ty(), descriptorAddress(tag, offsetof(abi::Descriptor, tagMask)));
  setSpace(*lowHalf, Space::Masks);
  return CreateIsNotNull(lowHalf);
}

Value *MachineBuilder::acceptsTags(Value *tag) {
  CallInst *mask = callBuiltin(*this, kMaskForStore, getInt64Ty(), {table(), tag});
  setSpace(*mask, Space::Masks);
  return CreateIsNotNull(mask);
}

/// A check that was mispredicted gives no address near the region.
Value *MachineBuilder::claimOfCheck() {
  return getInt1(mayReplaceChecks(*GetInsertBlock()->getParent()));
}

CallInst *MachineBuilder::findShadow(Value *tag, Value *address, bool isOftenData) {
  CallInst *call =
      callBuiltin(*this, kShadowOf, getPtrTy(), {table(), tag, address, claimOfCheck()});
  setSpace(*call, Space::Masks);
  // Otherwise it gives a block's own shadow even before that has a tag, so the answer never
  // changes.
  if (isOftenData)
    call->addFnAttr(Attribute::get(Context, kOftenData));
  else
    call->setDoesNotAccessMemory();
  return call;
}

void MachineBuilder::storeTags(Value *tag, Value *address, int64_t offset, Value *tags,
                               bool isOftenData) {
  const uint64_t count = tags->getType()->getPrimitiveSizeInBits() / (8 * sizeof(abi::Tag));
  CallInst *call = callBuiltin(
      *this, kStoreTags[Log2_64(count)], getVoidTy(),
      {table(), tag, address, claimOfCheck(), ConstantInt::getSigned(getInt32Ty(), offset), tags});
  setSpace(*call, Space::ShadowAndMasks);
  if (isOftenData)
    call->addFnAttr(Attribute::get(Context, kOftenData));
}

Value *MachineBuilder::shadowInRegion(Value *address) {
  if (isa<Constant>(address) && !isa<GlobalValue>(getUnderlyingObject(address)))
    address = opaque(toWord(address));
  return CreatePtrAdd(load(offsetof(abi::Context, shadow), getPtrTy()),
                      CreateLShr(CreateAnd(toWord(address), regionMask()), 1));
}

Value *MachineBuilder::toWord(Value *value) {
  Type *type = value->getType();
  if (type->isPointerTy())
    return CreatePtrToInt(value, getInt64Ty());
  return CreateZExtOrTrunc(CreateBitCast(value, getIntNTy(type->getPrimitiveSizeInBits())),
                           getInt64Ty());
}

Value *MachineBuilder::fromWord(Value *word, Type *type) {
  if (type->isPointerTy())
    return CreateIntToPtr(word, type);
  return CreateBitCast(CreateZExtOrTrunc(word, getIntNTy(type->getPrimitiveSizeInBits())), type);
}

Value *MachineBuilder::offset(Value *address, int64_t bytes) {
  if (bytes == 0)
    return address;
  return address->getType()->isPointerTy() ? CreatePtrAdd(address, getInt64(bytes))
                                           : CreateAdd(address, getInt64(bytes));
}

void MachineBuilder::enterUnlikely(Value *condition, bool returns) {
  const DebugLoc location = getCurrentDebugLocation();
  SetInsertPoint(SplitBlockAndInsertIfThen(condition, GetInsertPoint(), !returns,
                                           MDBuilder(getContext()).createUnlikelyBranchWeights()));
  SetCurrentDebugLocation(location);
}

void MachineBuilder::fault(uint32_t site, Value *address, Value *tag, Value *size) {
  CallInst *call = callHelper(offsetof(abi::Context, fault), getVoidTy(),
                              {getInt32(site), address ? toWord(address) : getInt64(0),
                               tag ? narrowTag(tag) : getInt32(0), size ? size : getInt64(0)});
  call->setDoesNotReturn();
  call->addFnAttr(Attribute::Cold);
}

void MachineBuilder::faultIf(Value *condition, uint32_t site, Value *address, Value *tag,
                             Value *size) {
  Instruction *next = &*GetInsertPoint();
  enterUnlikely(condition, /*returns=*/false);
  fault(site, address, tag, size);
  SetInsertPoint(next->getParent(), next->getIterator());
}

} // namespace cheri::compiler
