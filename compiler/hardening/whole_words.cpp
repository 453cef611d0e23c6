#include "hardening/whole_words.h"

#include "support/ir.h"
#include "support/objects.h"

#include <llvm/Analysis/ValueTracking.h>

#include <set>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr uint64_t kWord = 8;

using Words = std::set<uint64_t>;

bool isBytes(const Type *type) {
  return type->isArrayTy() && type->getArrayElementType()->isIntegerTy(8);
}

/// Clang gives a union the type of just one member, plus padding. Its name may not survive a link.
bool mayBeUnionWithPointer(StructType *type, const DataLayout &layout) {
  return layout.getABITypeAlign(type) >= kWord &&
         (type->getNumElements() == 1 ||
          (type->getNumElements() == 2 && isBytes(type->getElementType(1))));
}

/// False where the word at `offset` is declared as narrow numbers, which are faster apart.
bool mayHoldPointer(Type *type, uint64_t offset, const DataLayout &layout) {
  if (isBytes(type))
    return true;
  if (auto *array = dyn_cast<ArrayType>(type)) {
    const uint64_t each = layout.getTypeAllocSize(array->getElementType());
    return each != 0 && mayHoldPointer(array->getElementType(), offset % each, layout);
  }
  auto *record = dyn_cast<StructType>(type);
  if (!record)
    return !type->isVectorTy() && layout.getTypeAllocSize(type) >= kWord;
  const StructLayout *members = layout.getStructLayout(record);
  if (offset >= members->getSizeInBytes() || mayBeUnionWithPointer(record, layout))
    return true;
  const unsigned index = members->getElementContainingOffset(offset);
  return mayHoldPointer(record->getElementType(index), offset - members->getElementOffset(index),
                        layout);
}

bool isCopiedWhole(uint64_t word, ArrayRef<Slice> slices) {
  return any_of(slices, [&](const Slice &slice) {
    return slice.start <= word && word + kWord <= slice.end &&
           !isa<MemSetInst>(slice.address->getUser());
  });
}

Words wordsAtRisk(const AllocaInst &local, ArrayRef<Slice> slices) {
  Words words;
  for (const Slice &slice : slices)
    for (const uint64_t edge : {slice.start, slice.end})
      if (edge % kWord != 0)
        words.insert(alignDown(edge, kWord));
  std::erase_if(words, [&](uint64_t word) {
    return !mayHoldPointer(local.getAllocatedType(), word, local.getDataLayout()) ||
           !isCopiedWhole(word, slices);
  });
  return words;
}

auto touchedBy(const Slice &slice, const Words &words) {
  return make_range(words.lower_bound(alignDown(slice.start, kWord)), words.lower_bound(slice.end));
}

/// Whether SROA can turn the access into arithmetic on a word at its first attempt. By its second,
/// it has made the dead loads integers, which it cuts.
bool canWiden(const Slice &slice, const AllocaInst &local) {
  const auto &access = cast<Instruction>(*slice.address->getUser());
  const auto isLocal = [&](const Value *address) {
    return getUnderlyingObject(address, 0) == &local;
  };
  if (access.isVolatile() || access.isAtomic() || !isLocal(*slice.address))
    return false;
  if (isa<MemIntrinsic>(access))
    return count_if(cast<CallInst>(access).args(), isLocal) == 1;
  Type *type = getLoadStoreType(&access);
  return slice.start / kWord == (slice.end - 1) / kWord &&
         (type->isIntOrPtrTy() || type->isFloatingPointTy()) &&
         local.getDataLayout().typeSizeEqualsStoreSize(type);
}

/// Makes a separate copy or fill of each of `words`, and of each stretch between them.
void cutBlock(MemIntrinsic &block, const Slice &slice, const Words &words) {
  std::set<uint64_t> edges{slice.end};
  for (const uint64_t word : touchedBy(slice, words))
    edges.insert({std::max(word, slice.start), std::min(word + kWord, slice.end)});
  edges.erase(slice.start);
  IRBuilder<> builder(&block);
  uint64_t done = 0;
  for (const uint64_t edge : edges) {
    const auto rest = [&](Value *start) {
      return builder.CreatePtrAdd(start, builder.getInt64(done));
    };
    const auto aligned = [&](MaybeAlign start) {
      return commonAlignment(start.valueOrOne(), done);
    };
    const uint64_t size = edge - slice.start - done;
    Value *to = rest(block.getRawDest());
    if (auto *copy = dyn_cast<MemTransferInst>(&block))
      builder.CreateMemCpy(to, aligned(copy->getDestAlign()), rest(copy->getRawSource()),
                           aligned(copy->getSourceAlign()), size);
    else
      builder.CreateMemSet(to, cast<MemSetInst>(block).getValue(), size,
                           aligned(block.getDestAlign()));
    done += size;
  }
  block.eraseFromParent();
}

void accessAsInteger(Instruction &access) {
  IRBuilder<> builder(&access);
  Type *type = getLoadStoreType(&access);
  Type *bits = builder.getIntNTy(type->getScalarSizeInBits());
  if (auto *load = dyn_cast<LoadInst>(&access))
    replace(access, builder.CreateBitCast(builder.CreateAlignedLoad(bits, load->getPointerOperand(),
                                                                    load->getAlign()),
                                          type));
  else
    access.setOperand(0, builder.CreateBitCast(access.getOperand(0), bits));
}

} // namespace

bool keepWordsWhole(AllocaInst &local, ArrayRef<Slice> slices, Instruction &before) {
  const Words words = wordsAtRisk(local, slices);
  const auto touching = make_filter_range(
      slices, [&](const Slice &slice) { return !touchedBy(slice, words).empty(); });
  if (!all_of(touching, [&](const Slice &slice) { return canWiden(slice, local); }))
    return false;
  if (words.empty())
    return true;

  for (const Slice &slice : touching) {
    auto &access = cast<Instruction>(*slice.address->getUser());
    if (auto *block = dyn_cast<MemIntrinsic>(&access))
      cutBlock(*block, slice, words);
    else if (getLoadStoreType(&access)->isFloatingPointTy() && slice.end - slice.start < kWord)
      accessAsInteger(access);
  }
  // Among bytes, a word that is loaded as two types becomes an `i64`, whichever member it was.
  IRBuilder<> builder(&before);
  local.setAllocatedType(ArrayType::get(builder.getInt8Ty(), *objectSize(local)));
  local.setOperand(0, builder.getInt32(1));
  for (const uint64_t word : words) {
    Value *address = builder.CreateConstGEP1_64(builder.getInt8Ty(), &local, word);
    builder.CreateLoad(builder.getPtrTy(), address);
    builder.CreateLoad(builder.getInt64Ty(), address);
  }
  return true;
}

} // namespace cheri::compiler
