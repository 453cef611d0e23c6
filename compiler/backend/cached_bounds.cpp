// A check against a descriptor takes two branches, and a register for the tag. In a loop that can
// revoke nothing, a capability that does not change is read once, into the native frame, in a form
// that takes one branch and no register:
//
//     address - base < starts,  where  starts = max(0, end - base - (size - 1))
//
// For an element of an array that does not move, even the subtraction is done before the loop. The
// verifier already allows a descriptor to be trusted until the function next calls out.
#include "backend/assembly.h"
#include "backend/code_generation.h"

#include "capabilities/accesses.h"
#include "support/ir.h"
#include "support/objects.h"
#include "verifier/program.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// A capability is not worth reading if it is expected to be used less than once in so many rounds.
constexpr uint64_t kLongestGap = 8;

/// Finds what a loop must be free of: anything that may revoke, or learn that another thread has.
class Revokers {
public:
  explicit Revokers(Module &module) : program_(module) {
    for (Function *function : definitions(module))
      if (any_of(instructions(*function), [&](Instruction &each) { return contains(each); }))
        functions_.insert(function);
    // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
    for (size_t index = 0; index < functions_.size(); ++index)
      for (const User *user : functions_[index]->users())
        if (const auto *call = dyn_cast<CallBase>(user))
          functions_.insert(call->getFunction());
  }

  [[nodiscard]] bool contains(const Instruction &instruction) const {
    const auto *call = dyn_cast<CallBase>(&instruction);
    return mayAwait(instruction) || program_.callsOut(instruction) ||
           (call && functions_.contains(call->getCalledFunction()));
  }

private:
  verifier::Program program_;
  SmallSetVector<const Function *, 32> functions_;
};

/// Whether `tag` is only ever copied and chosen. One that comes of arithmetic may be a tag
/// only after a branch in the loop, or may be that of a local which the loop itself describes.
bool isCopied(Value *tag) {
  SmallSetVector<Value *, 16> sources;
  sources.insert(tag);
  // NOLINTNEXTLINE(modernize-loop-convert): the set grows.
  for (size_t index = 0; index < sources.size(); ++index) {
    Value *source = sources[index];
    if (isa<ConstantInt, Argument, LoadInst, ExtractValueInst, CallInst>(source) &&
        !isa<IntrinsicInst>(source))
      continue;
    auto *made = dyn_cast<Instruction>(source);
    if (!isa<PHINode, SelectInst, ZExtInst, TruncInst>(source))
      return false;
    sources.insert_range(drop_begin(made->operand_values(), isa<SelectInst>(made) ? 1 : 0));
  }
  return true;
}

/// The words of the native frame that hold capabilities. Separate nests of loops share them.
class Words {
public:
  explicit Words(Function &function)
      : array_(addLocal(function, Type::getInt64Ty(function.getContext()), Align(8), "bounds")) {}

  Value *add(IRBuilderBase &builder, const Loop &nest, ArrayRef<Value *> values) {
    const unsigned first = used_[&nest];
    most_ = std::max(most_, used_[&nest] += values.size());
    array_->setAllocatedType(ArrayType::get(builder.getInt64Ty(), most_));
    const auto at = [&](unsigned index) {
      return builder.CreateConstGEP1_32(builder.getInt64Ty(), array_, first + index);
    };
    for (const auto [index, value] : enumerate(values))
      builder.CreateStore(value, at(index));
    return at(0);
  }

private:
  AllocaInst *array_;
  DenseMap<const Loop *, unsigned> used_;
  unsigned most_ = 0;
};

/// An address that is `array + offset + index * scale`, of which only the index changes in a loop.
struct Element {
  Value *array;
  int64_t offset;
  Value *index;
  uint64_t scale;
};

/// Byte arrays are left out, since C often indexes those from a pointer that is out of bounds. So
/// is an index that may well be negative: either would keep taking the slow way.
std::optional<Element> elementAt(Value *address, const Loop &loop) {
  const DataLayout &layout = loop.getHeader()->getDataLayout();
  const Displaced displaced(address, layout);
  auto *step = dyn_cast<GEPOperator>(displaced.base);
  SmallMapVector<Value *, APInt, 4> indices;
  APInt offset(64, displaced.offset, /*isSigned=*/true);
  if (!step || !loop.isLoopInvariant(step->getPointerOperand()) ||
      !step->collectOffset(layout, 64, indices, offset) || indices.size() != 1)
    return std::nullopt;
  const auto &[index, scale] = indices.front();
  if (!index->getType()->isIntegerTy(64) || scale.ule(1) || !scale.isIntN(32) ||
      !(isa<LShrOperator>(index) || isKnownNonNegative(index, layout)))
    return std::nullopt;
  return Element{step->getPointerOperand(), offset.getSExtValue(), index, scale.getZExtValue()};
}

/// One capability, as it was on entry to one loop.
class CachedCapability {
public:
  CachedCapability(const CheckCall &check, const Loop &loop, const Loop &nest, Words &words)
      : builder_(loop.getLoopPreheader()->getTerminator()), loop_(loop), nest_(nest), words_(words),
        descriptor_(builder_.CreatePtrAdd(check.table, check.tag)),
        base_(member(offsetof(abi::Descriptor, base))),
        record_(words.add(builder_, nest, {base_, check.tag, check.table})) {}

  void replace(CallInst &call) {
    using enum CachedCheck::Kind;
    const CheckCall check = CheckCall::of(call);
    std::optional<int64_t> first = check.bounds.first;
    for (const auto &[end, member] :
         {std::pair{check.bounds.loadEnd, offsetof(abi::Descriptor, loadEnd)},
          {check.bounds.storeEnd, offsetof(abi::Descriptor, storeEnd)}}) {
      if (end && first && *first < *end) {
        const Word starts = limit(member, *end - *first);
        CachedCheck range{Range, *first, record_, starts.place};
        if (const std::optional<Element> element = elementAt(check.address, loop_)) {
          range.index = element->index;
          range.count = count(*element, *first, starts.value);
        }
        emitCachedCheck(call, range);
        first.reset();
      } else if (end) {
        emitCachedCheck(call, {End, *end - 1, record_, limit(member, 0).place});
      }
    }
    if (first)
      emitCachedCheck(call, {Base, *first, record_, record_});
    call.eraseFromParent();
  }

private:
  struct Word {
    Value *value;
    Value *place;
  };

  Value *member(size_t offset) {
    return builder_.CreateLoad(builder_.getInt64Ty(),
                               builder_.CreatePtrAdd(descriptor_, builder_.getInt64(offset)));
  }

  Value *lessOrZero(Value *left, Value *right) {
    return builder_.CreateBinaryIntrinsic(Intrinsic::usub_sat, left, right);
  }

  /// At how many addresses `size` bytes fit below an end. For no size, it is the end itself.
  Word limit(size_t end, int64_t size) {
    Value *value = limitValue(end, size);
    Word &word = limits_[{end, size}];
    if (!word.place)
      word.place = words_.add(builder_, nest_, value);
    return word;
  }

  /// All sizes share one reading of the end, and its distance from the base.
  Value *limitValue(size_t end, int64_t size) {
    if (Value *known = limits_.lookup({end, size}).value)
      return known;
    Value *value = size == 0   ? member(end)
                   : size == 1 ? lessOrZero(limitValue(end, 0), base_)
                               : lessOrZero(limitValue(end, 1), builder_.getInt64(size - 1));
    return limits_[{end, size}].value = value;
  }

  /// How many elements from the first on are among `starts`: none, if the first is below the base.
  Value *count(const Element &element, int64_t first, Value *starts) {
    const uint64_t offset = static_cast<uint64_t>(element.offset) + first;
    Value *&place = counts_[{element.array, offset, element.scale, starts}];
    if (place)
      return place;
    Value *start = builder_.CreateAdd(builder_.CreatePtrToInt(element.array, base_->getType()),
                                      builder_.getInt64(offset));
    Value *rest = lessOrZero(starts, builder_.CreateSub(start, base_));
    return place = words_.add(
               builder_, nest_,
               builder_.CreateUDiv(builder_.CreateAdd(rest, builder_.getInt64(element.scale - 1)),
                                   builder_.getInt64(element.scale)));
  }

  IRBuilder<> builder_;
  const Loop &loop_;
  const Loop &nest_;
  Words &words_;
  Value *descriptor_;
  Value *base_;
  Value *record_;
  DenseMap<std::pair<size_t, int64_t>, Word> limits_;
  DenseMap<std::tuple<Value *, uint64_t, uint64_t, Value *>, Value *> counts_;
};

void cacheBoundsIn(Function &function, const Revokers &revokers) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  SmallPtrSet<const Loop *, 16> quiet;
  const auto revokes = [&](const BasicBlock *block) {
    return any_of(*block, [&](const Instruction &each) { return revokers.contains(each); });
  };
  for (Loop *loop : loops.getLoopsInPreorder())
    if (none_of(loop->blocks(), revokes) &&
        (loop->getLoopPreheader() ||
         InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, /*PreserveLCSSA=*/false)))
      quiet.insert(loop);
  if (quiet.empty())
    return;

  MapVector<std::pair<const Loop *, Value *>, SmallVector<CallInst *>> groups;
  for (CallInst *call : all<CallInst>(function)) {
    if (!isCallTo(*call, kCheck))
      continue;
    const CheckCall check = CheckCall::of(*call);
    const Loop *outermost = nullptr;
    for (const Loop *loop = loops.getLoopFor(call->getParent());
         quiet.contains(loop) && loop->isLoopInvariant(check.tag) &&
         loop->isLoopInvariant(check.table);
         loop = loop->getParentLoop())
      outermost = loop;
    if (outermost)
      groups[{outermost, check.tag}].push_back(call);
  }

  const BranchProbabilityInfo probabilities(function, loops);
  const BlockFrequencyInfo frequencies(function, probabilities, loops);
  std::optional<Words> words;
  for (const auto &[key, calls] : groups) {
    const Loop *loop = key.first;
    BlockFrequency uses;
    for (const CallInst *call : calls)
      uses += frequencies.getBlockFreq(call->getParent());
    if (uses.getFrequency() <
        frequencies.getBlockFreq(loop->getHeader()).getFrequency() / kLongestGap)
      continue;
    if (!isCopied(key.second))
      continue;
    const Loop *nest = loop;
    while (quiet.contains(nest->getParentLoop()))
      nest = nest->getParentLoop();
    CachedCapability capability(CheckCall::of(*calls.front()), *loop, *nest,
                                words ? *words : words.emplace(function));
    for (CallInst *call : calls)
      capability.replace(*call);
  }
}

} // namespace

void cacheBounds(Module &module) {
  const Revokers revokers(module);
  for (Function *function : definitions(module))
    cacheBoundsIn(*function, revokers);
}

} // namespace cheri::compiler
