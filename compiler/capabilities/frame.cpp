#include "capabilities/frame.h"

#include "support/builtins.h"
#include "support/ir.h"
#include "support/objects.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/LoopInfo.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr size_t kStackPointer = offsetof(abi::Context, stackPointer);
constexpr size_t kStackLimit = offsetof(abi::Context, stackLimit);

/// No stack is this large, so a frame that is capped to it always overflows.
constexpr uint64_t kLargestFrame = uint64_t{1} << 46;

/// The name in the source, without what inlining and uniquing appended.
StringRef sourceName(const AllocaInst &local) { return local.getName().split('.').first; }

Value *tagAt(MachineBuilder &builder, Value *address) {
  Value *bias = builder.load(offsetof(abi::Context, localTagBias), builder.getInt32Ty());
  return builder.widenTag(builder.CreateAdd(builder.narrowTag(builder.toWord(address)), bias));
}

/// The last place that comes before all of `uses`, outside any tight loop that `birth` is not in.
Instruction *placeBefore(ArrayRef<const Use *> uses, const Instruction *birth,
                         const DominatorTree &dominators, const LoopInfo &loops) {
  Instruction *place = nullptr;
  for (const Use *use : uses) {
    auto *user = cast<Instruction>(use->getUser());
    if (auto *phi = dyn_cast<PHINode>(user))
      user = phi->getIncomingBlock(*use)->getTerminator();
    place = place ? dominators.findNearestCommonDominator(place, user) : user;
  }
  while (const Loop *loop = place ? loops.getLoopFor(place->getParent()) : nullptr) {
    if ((birth && loop->contains(birth)) || !isTight(*loop))
      break;
    place = dominators.getNode(loop->getHeader())->getIDom()->getBlock()->getTerminator();
  }
  return place;
}

} // namespace

Frame::Frame(Function &function, const DominatorTree &dominators, const ProvenAccesses &proven,
             ClassTables &tables, bool emptyThroughRuntime)
    : function_(function), tables_(tables), emptyThroughRuntime_(emptyThroughRuntime) {
  const SmallVector<AllocaInst *> allocas = all<AllocaInst>(function);
  const LoopInfo loops = allocas.empty() ? LoopInfo() : LoopInfo(dominators);
  for (AllocaInst *alloca : allocas) {
    Local &local = locals_[alloca];
    const SmallVector<const Use *> uses = usesOfTag(*alloca, proven);
    const std::optional<uint64_t> size = objectSize(*alloca);
    if (!size) {
      hasArrays_ = true;
      local.birth = local.described = alloca;
      continue;
    }
    place(*alloca, local, std::min(*size, kLargestFrame));
    local.described = placeBefore(uses, local.birth, dominators, loops);
    if (local.birth && local.described && !dominators.dominates(local.birth, local.described))
      local.birth = nullptr;
  }
  for (IntrinsicInst *call : all<IntrinsicInst>(function))
    if (is_contained({Intrinsic::stacksave, Intrinsic::stackrestore}, call->getIntrinsicID()))
      stackCalls_.push_back(call);

  body_ = &function.getEntryBlock().front();
  while (objectSize(*body_))
    body_ = body_->getNextNode();
  // It marks the place even when the first instruction is replaced.
  body_ = IRBuilder<>(body_).CreateIntrinsic(Intrinsic::donothing, {});
  if (!allocas.empty())
    shareAnchors(dominators);
}

/// A local takes the earliest birth that dominates it, so that a frame whose locals are all on cold
/// paths pays only there. The optimiser can tell the tags of locals apart if they share an anchor.
void Frame::shareAnchors(const DominatorTree &dominators) {
  DenseMap<BasicBlock *, Instruction *> earliest;
  for (auto &[alloca, local] : locals_) {
    if (!objectSize(*alloca))
      continue;
    const auto followsBirth = [&](const Use &use) {
      return isa<LifetimeIntrinsic>(use.getUser()) || dominators.dominates(local.birth, use);
    };
    local.anchor = local.birth && all_of(alloca->uses(), followsBirth) ? local.birth : body_;
    Instruction *&first = earliest[local.anchor->getParent()];
    if (!first || local.anchor->comesBefore(first))
      first = local.anchor;
  }
  for (const DomTreeNode *node : drop_begin(depth_first(dominators.getRootNode())))
    if (Instruction *above = earliest.lookup(node->getIDom()->getBlock()))
      earliest[node->getBlock()] = above;
  for (Local &local : make_second_range(locals_))
    if (local.anchor)
      local.anchor = earliest[local.anchor->getParent()];
}

void Frame::place(AllocaInst &alloca, Local &local, uint64_t size) {
  alloca.moveBefore(function_.getEntryBlock().begin());
  alignment_ = std::max(alignment_, alloca.getAlign());
  local.offset = alignTo(size_, alloca.getAlign());
  // A spare byte keeps the address past the end apart from that of the next local.
  size_ = std::min(alignTo(local.offset + size + 1, abi::kLocalAlignment), kLargestFrame);

  SmallVector<Instruction *, 2> births;
  for (User *user : alloca.users())
    if (auto *marker = dyn_cast<LifetimeIntrinsic>(user))
      (marker->getIntrinsicID() == Intrinsic::lifetime_end ? local.deaths : births)
          .push_back(marker);
  if (births.size() == 1)
    local.birth = births.front();
}

uint32_t Frame::site(abi::Check check, const MachineBuilder &builder) {
  return tables_.addSite(check, builder.getCurrentDebugLocation());
}

void Frame::emit() {
  MachineBuilder builder(body_);
  if (DISubprogram *scope = function_.getSubprogram())
    builder.SetCurrentDebugLocation(
        DILocation::get(scope->getContext(), scope->getScopeLine(), 0, scope));
  emitPrologue(builder);
  if (!base_)
    return;

  Value *firstTag = tagAt(builder, base_);
  for (auto &[alloca, local] : locals_) {
    if (!objectSize(*alloca)) {
      allocate(*alloca, local);
      continue;
    }
    if (Value *&shadow = shadows_[local.anchor]; !shadow)
      shadow = MachineBuilder(local.anchor).shadowInRegion(base_);
    local.address = builder.offset(base_, local.offset);
    local.tag = builder.offset(firstTag, local.offset);
    begin(*alloca, local, builder.getInt64(std::min(*objectSize(*alloca), kLargestFrame)));
    if (local.birth) {
      for (Instruction *death : local.deaths) {
        MachineBuilder atDeath(death);
        end(atDeath, local);
      }
    }
  }
  for (CallInst *call : stackCalls_)
    if (call->getIntrinsicID() == Intrinsic::stackrestore)
      restore(*call);
  for (ReturnInst *exit : all<ReturnInst>(function_))
    emitEpilogue(*exit);
}

void Frame::emitPrologue(MachineBuilder &builder) {
  Type *word = builder.getInt64Ty();
  // Only calls make the native stack deeper. The runtime leaves room for one leaf and its helpers.
  if (any_of(all<CallBase>(function_),
             [](CallBase *call) { return callsSandboxedCode(*call) || isHostCall(*call); }))
    builder.checkNativeStack(site(abi::Check::NativeStack, builder));
  if (locals_.empty() && stackCalls_.empty())
    return;

  callersPointer_ = builder.load(kStackPointer, word);
  Value *base = builder.offset(callersPointer_, -static_cast<int64_t>(size_));
  if (alignment_ > abi::kLocalAlignment)
    base = builder.CreateAnd(base, -alignment_.value());
  builder.faultIf(size_ == kLargestFrame
                      ? builder.getTrue()
                      : builder.CreateICmpSLT(base, builder.load(kStackLimit, word)),
                  site(abi::Check::SandboxStack, builder));
  builder.barrier();
  builder.store(kStackPointer, base);
  base_ = builder.CreateIntToPtr(base, builder.getPtrTy(), "frame");
}

void Frame::emitEpilogue(ReturnInst &exit) {
  MachineBuilder builder(&exit);
  const bool unwinds =
      any_of(*exit.getParent(), [](Instruction &i) { return isCallTo(i, kSetUnwinding); });
  if (hasArrays_) {
    builder.callHelper(offsetof(abi::Context, emptyLocals), builder.getVoidTy(),
                       {builder.load(kStackPointer, builder.getInt64Ty()), callersPointer_});
  } else {
    for (const Local &local : make_second_range(locals_))
      if (unwinds || !local.birth || local.deaths.empty())
        end(builder, local);
  }
  builder.store(kStackPointer, callersPointer_);
}

void Frame::allocate(AllocaInst &array, Local &local) {
  MachineBuilder builder(&array);
  Type *word = builder.getInt64Ty();
  Value *count = builder.length(builder.CreateZExtOrTrunc(array.getArraySize(), word));
  const uint64_t each = array.getDataLayout().getTypeAllocSize(array.getAllocatedType());
  Value *size = builder.CreateMul(count, builder.getInt64(each));
  Value *address = builder.CreateAnd(
      builder.offset(builder.CreateSub(builder.load(kStackPointer, word), size), -1),
      -std::max(array.getAlign(), Align(abi::kLocalAlignment)).value());
  builder.faultIf(
      builder.CreateOr(builder.CreateICmpUGT(
                           count, builder.getInt64(kLargestFrame / std::max<uint64_t>(each, 1))),
                       builder.CreateICmpSLT(address, builder.load(kStackLimit, word))),
      site(abi::Check::SandboxStack, builder));
  builder.barrier();
  builder.store(kStackPointer, address);
  local.address = builder.CreateIntToPtr(address, builder.getPtrTy());
  local.tag = tagAt(builder, address);
  begin(array, local, size);
}

/// The saved pointer is a value of the program's, so it may only pop this frame's own arrays.
void Frame::restore(CallInst &call) {
  MachineBuilder builder(&call);
  Value *wanted = builder.CreateAnd(builder.toWord(call.getArgOperand(0)), -abi::kLocalAlignment);
  Value *current = builder.load(kStackPointer, builder.getInt64Ty());
  builder.faultIf(builder.CreateICmpUGT(wanted, builder.toWord(base_)),
                  site(abi::Check::SandboxStack, builder));
  builder.barrier();
  wanted = builder.CreateBinaryIntrinsic(Intrinsic::umax, wanted, current);
  builder.callHelper(offsetof(abi::Context, emptyLocals), builder.getVoidTy(), {current, wanted});
  builder.store(kStackPointer, wanted);
}

void Frame::begin(AllocaInst &alloca, const Local &local, Value *size) {
  MachineBuilder builder(local.birth ? local.birth : body_);
  Value *shadowSize = builder.CreateShl(builder.CreateLShr(builder.offset(size, 7), 3), 2);
  Value *shadow = shadowOf(builder, alloca, 0);
  setSpace(*builder.CreateMemSet(shadow ? shadow : builder.shadowInRegion(local.address),
                                 builder.getInt8(0), shadowSize, Align()),
           Space::Shadow);
  if (!local.described)
    return;
  builder.SetInsertPoint(local.described);
  Value *mask = builder.regionMask();
  Value *start = builder.toWord(local.address);
  builder.setDescriptor(local.tag, offsetof(abi::Descriptor, base), start);
  // Another thread must not see the tag, or the ends, before the base.
  builder.CreateFence(AtomicOrdering::Release, SyncScope::SingleThread);
  builder.setDescriptor(local.tag, offsetof(abi::Descriptor, loadEnd),
                        builder.CreateAdd(start, size));
  builder.setDescriptor(local.tag, offsetof(abi::Descriptor, storeEnd),
                        builder.CreateAdd(start, size));
  builder.setDescriptor(
      local.tag, offsetof(abi::Descriptor, tagMask),
      builder.CreateOr(mask, tables_.addLocalName(sourceName(alloca)) << abi::kLabelShift));
}

void Frame::end(MachineBuilder &builder, const Local &local) const {
  if (!local.described)
    return;
  if (emptyThroughRuntime_) {
    Value *start = builder.toWord(local.address);
    builder.callHelper(offsetof(abi::Context, emptyLocals), builder.getVoidTy(),
                       {start, builder.offset(start, abi::kLocalAlignment)});
    return;
  }
  builder.setDescriptor(local.tag, offsetof(abi::Descriptor, loadEnd), builder.getInt64(0));
  builder.setDescriptor(local.tag, offsetof(abi::Descriptor, storeEnd), builder.getInt64(0));
}

Value *Frame::tagOf(AllocaInst &local) const {
  const Local &found = locals_.find(&local)->second;
  return found.described ? found.tag : ConstantInt::get(found.tag->getType(), 0);
}

Value *Frame::shadowOf(MachineBuilder &builder, AllocaInst &local, int64_t offset) const {
  const Local &found = locals_.find(&local)->second;
  const uint64_t distance = (found.offset + offset) / 2;
  return found.anchor && distance < verifier::kShadowReach
             ? builder.offset(shadows_.at(found.anchor), distance)
             : nullptr;
}

void Frame::finish() {
  for (const auto &[alloca, local] : locals_) {
    for (User *user : make_early_inc_range(alloca->users()))
      if (auto *marker = dyn_cast<LifetimeIntrinsic>(user))
        marker->eraseFromParent();
    replace(*alloca, local.address);
  }
  for (CallInst *call : stackCalls_) {
    MachineBuilder builder(call);
    replace(*call,
            call->getType()->isVoidTy() ? nullptr : builder.load(kStackPointer, call->getType()));
  }
  body_->eraseFromParent();
}

} // namespace cheri::compiler
