#include "capabilities/shadow_writes.h"

#include "support/ir.h"
#include "support/objects.h"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// The most tags that a copy moves without calling the runtime.
constexpr uint64_t kInlineTags = 16;
/// The most words of a copy of unknown length whose tags are looked at in line.
constexpr uint64_t kShortCopy = 5;

Value *loadShadow(MachineBuilder &builder, Type *type, Value *shadow) {
  LoadInst *tags = builder.CreateAlignedLoad(type, shadow, Align::Of<abi::Tag>());
  setSpace(*tags, Space::Shadow);
  return tags;
}

/// Whether a copy of so many words may touch a tag. If it starts unaligned, it touches one more.
Value *anyTag(MachineBuilder &builder, Value *shadow, uint64_t words) {
  Value *any = builder.getInt64(0);
  for (uint64_t offset = 0; offset < (words + 1) * sizeof(abi::Tag); offset += 8)
    any = builder.CreateOr(
        any, loadShadow(builder, builder.getInt64Ty(), builder.offset(shadow, offset)));
  return builder.CreateIsNotNull(any);
}

/// The load that `store` copies, if its word and its tag are still as it found them.
LoadInst *sourceOf(StoreInst &store) {
  auto *load = dyn_cast<LoadInst>(store.getValueOperand());
  if (!load || !load->isSimple() || !load->hasOneUse())
    return nullptr;
  const Instruction *next = load->getNextNode();
  while (next && !next->mayWriteToMemory())
    next = next->getNextNode();
  return next == &store ? load : nullptr;
}

} // namespace

bool ShadowWrites::movesTagAtomically(Instruction &access) const {
  return access.isAtomic() && (isa<LoadInst>(access) || storedValue(access)) &&
         (flow_.isNeeded({&access}) || flow_.storesTag(access));
}

void ShadowWrites::prepare(Instruction &access) {
  if (!movesTagAtomically(access))
    return;
  MachineBuilder builder(access.getNextNode());
  LoadInst *old = builder.CreateLoad(builder.getInt32Ty(), PoisonValue::get(builder.getPtrTy()));
  setSpace(*old, Space::Shadow);
  oldTags_[&access] = old;
  tags_.set({&access}, builder.widenTag(old));
}

void ShadowWrites::emit(Instruction &access) {
  if (auto *copy = dyn_cast<MemTransferInst>(&access))
    emitCopy(*copy);
  else if (oldTags_.contains(&access))
    emitAtomic(access);
  else if (auto *store = dyn_cast<StoreInst>(&access); store && flow_.storesTag(*store))
    emitStore(*store);
}

void ShadowWrites::emitStore(StoreInst &store) {
  Value *pointer = store.getPointerOperand();
  const bool isOftenData = !store.getValueOperand()->getType()->isPointerTy();
  // Unaligned words are nearly always bytes on the move, whose shadow is best left untouched.
  const bool isBytes = isOftenData && store.getAlign() < 8;
  LoadInst *source = isBytes ? sourceOf(store) : nullptr;
  if (source && tags_.isStatic(source->getPointerOperand()))
    source = nullptr;
  Value *tag = tags_.of(source ? source->getPointerOperand() : store.getValueOperand());
  tags_.of(pointer);
  MachineBuilder builder(&store);
  if (source) {
    builder.enterUnlikely(tags_.holdsTags(builder, source->getPointerOperand()));
    tag = tags_.read(builder, *source);
  }
  if (isBytes)
    builder.enterUnlikely(builder.CreateIsNotNull(tag));
  tags_.write(builder, pointer, 0, builder.narrowTag(tag), isOftenData, store.isVolatile());
}

/// Takes the spin lock for `pointer`, and returns its address.
Value *ShadowWrites::lock(MachineBuilder &builder, Value *pointer) {
  Value *lock = builder.CreatePtrAdd(
      &locks_, builder.CreateAnd(builder.CreateLShr(builder.toWord(pointer), 3), kAtomicLocks - 1));
  Instruction *next = &*builder.GetInsertPoint();
  BasicBlock *attempt = next->getParent()->splitBasicBlock(next);
  builder.SetInsertPoint(next);
  builder.enterUnlikely(builder.CreateIsNotNull(builder.CreateAtomicRMW(
      AtomicRMWInst::Xchg, lock, builder.getInt8(1), Align(), AtomicOrdering::Acquire)));
  builder.CreateIntrinsic(Intrinsic::x86_sse2_pause, {});
  builder.GetInsertBlock()->getTerminator()->setSuccessor(0, attempt);
  builder.SetInsertPoint(next);
  return lock;
}

/// An address and its tag are two words, so a lock makes them change as one. It only keeps honest
/// programs right: a torn pair would still be bounded by a tag of this sandbox.
void ShadowWrites::emitAtomic(Instruction &access) {
  Value *pointer = accessesOf(access).front().pointer();
  Value *tag = flow_.storesTag(access) ? tags_.of(storedValue(access)) : nullptr;
  tags_.of(pointer);
  MachineBuilder builder(&access);
  Value *held = lock(builder, pointer);
  LoadInst *old = oldTags_[&access];
  old->setOperand(0, tags_.shadowOf(builder, pointer, /*isOftenData=*/false));

  builder.SetInsertPoint(old->getNextNode());
  if (tag)
    tag = builder.narrowTag(tag);
  if (tag && isa<AtomicCmpXchgInst>(access))
    tag = builder.CreateSelect(builder.CreateExtractValue(&access, 1), tag, old);
  if (tag)
    tags_.write(builder, pointer, 0, tag, /*isOftenData=*/false);
  builder.CreateAlignedStore(builder.getInt8(0), held, Align())->setAtomic(AtomicOrdering::Release);
}

void ShadowWrites::emitCopy(MemTransferInst &copy) {
  const auto *length = dyn_cast<ConstantInt>(copy.getLength());
  const uint64_t words = length ? length->getZExtValue() / 8 : UINT64_MAX;
  if (words == 0)
    return;
  Value *to = copy.getRawDest();
  Value *from = copy.getRawSource();
  tags_.of(to);
  tags_.of(from);
  MachineBuilder builder(&copy);
  Value *size = builder.toWord(copy.getLength());

  if (words <= kInlineTags && copy.getDestAlign().valueOrOne() >= 8 &&
      copy.getSourceAlign().valueOrOne() >= 8) {
    // The two may overlap, so all the pieces are read first.
    Value *shadow = tags_.shadowOf(builder, from, /*isOftenData=*/true);
    SmallVector<std::pair<uint64_t, Value *>> pieces;
    for (uint64_t word = 0; word < words;) {
      const uint64_t count = std::min<uint64_t>(bit_floor(words - word), 4);
      Type *type = builder.getInt32Ty();
      pieces.emplace_back(word,
                          loadShadow(builder, count > 1 ? FixedVectorType::get(type, count) : type,
                                     builder.offset(shadow, word * sizeof(abi::Tag))));
      word += count;
    }
    for (const auto [word, tags] : pieces)
      tags_.write(builder, to, word * sizeof(uint64_t), tags, /*isOftenData=*/true);
    return;
  }

  const auto enterIf = [&](Value *condition) {
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(condition, builder.GetInsertPoint(), false));
  };
  // A copy of bytes that brings no tag leaves the shadow alone, as other stores of data do.
  if (words <= kInlineTags) {
    builder.enterUnlikely(tags_.holdsTags(builder, from));
    builder.enterUnlikely(
        anyTag(builder, tags_.shadowOf(builder, from, /*isOftenData=*/false), words));
  } else {
    enterIf(builder.CreateAnd(tags_.holdsTags(builder, from),
                              builder.CreateICmpUGE(size, builder.getInt64(8))));
    Value *shadow = tags_.shadowOf(builder, from, /*isOftenData=*/false);
    // The verifier follows the check of a copy only for the whole of its length.
    if (Value *found = Displaced(shadow, copy.getDataLayout()).base; isCallTo(*found, kShadowOf))
      cast<CallInst>(found)->setArgOperand(verifier::kIsCheckedOperand, builder.getFalse());
    enterIf(builder.CreateOr(builder.CreateICmpUGT(size, builder.getInt64(8 * kShortCopy)),
                             anyTag(builder, shadow, kShortCopy)));
  }
  enterIf(tags_.acceptsTags(builder, to));
  builder.callHelper(offsetof(abi::Context, copyTags), builder.getVoidTy(),
                     {builder.toWord(to), builder.toWord(from), size}, Space::Shadow);
}

} // namespace cheri::compiler
