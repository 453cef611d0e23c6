#include "capabilities/loop_range.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Trip counts, strides and masks from this size up take the checked copy of the loop.
constexpr uint64_t kTermLimit = uint64_t{1} << 29;
constexpr uint64_t kSpanLimit = uint64_t{1} << 62;

/// An index that could be anything below this is taken to address a table of that size.
constexpr uint64_t kLargestTable = uint64_t{1} << 16;

using Range = std::optional<LoopRange>;

class RangeFinder {
public:
  RangeFinder(const Loop &loop, ScalarEvolution &evolution)
      : loop_(loop), evolution_(evolution), word_(Type::getInt64Ty(evolution.getContext())) {}

  Range find(const SCEV *value) {
    if (evolution_.getTypeSizeInBits(value->getType()) > 64)
      return std::nullopt;
    if (evolution_.isLoopInvariant(value, &loop_))
      return LoopRange{evolution_.getNoopOrSignExtend(value, word_), constant(0), 0, {}};
    const Range range = findByForm(value);
    return range && range->largestSpan < kSpanLimit ? range : findByBits(value);
  }

private:
  const SCEV *constant(uint64_t value) { return evolution_.getConstant(word_, value); }

  Range findByForm(const SCEV *value) {
    if (const auto *recurrence = dyn_cast<SCEVAddRecExpr>(value))
      return findRecurrence(*recurrence);
    if (const auto *product = dyn_cast<SCEVMulExpr>(value);
        product && product->getNumOperands() == 2)
      return scale(find(product->getOperand(1)), product->getOperand(0));
    if (isa<SCEVZeroExtendExpr, SCEVSignExtendExpr>(value))
      return findExtension(*cast<SCEVCastExpr>(value));
    if (const auto *unknown = dyn_cast<SCEVUnknown>(value))
      return findMasked(unknown->getValue());
    if (!isa<SCEVAddExpr>(value))
      return std::nullopt;
    Range total = find(constant(0));
    for (const SCEV *term : value->operands())
      total = add(total, find(term));
    return total;
  }

  Range findByBits(const SCEV *value) {
    const ConstantRange bits = evolution_.getUnsignedRange(value);
    const uint64_t least = bits.getUnsignedMin().getZExtValue();
    const uint64_t span = bits.getUnsignedMax().getZExtValue() - least;
    if (span >= kLargestTable)
      return std::nullopt;
    return LoopRange{constant(least), constant(span), span, {}};
  }

  /// The integers from 0 to `most`, which is invariant and unsigned.
  Range upTo(const SCEV *most) {
    if (isa<SCEVCouldNotCompute>(most) || !evolution_.isLoopInvariant(most, &loop_) ||
        evolution_.getTypeSizeInBits(most->getType()) > 64)
      return std::nullopt;
    most = evolution_.getNoopOrZeroExtend(most, word_);
    LoopRange range{constant(0), most, 0, {}};
    range.largestSpan = require(range, most, kTermLimit);
    return range;
  }

  /// Makes `value < limit` a condition unless it is known, and returns the most that it can be.
  uint64_t require(LoopRange &range, const SCEV *value, uint64_t limit) {
    const uint64_t most = evolution_.getUnsignedRangeMax(value).getZExtValue();
    if (most >= limit)
      range.conditions.emplace_back(value, limit);
    return std::min(most, limit - 1);
  }

  Range findMasked(Value *value) {
    const auto *mask = dyn_cast<BinaryOperator>(value);
    if (mask && mask->getOpcode() == Instruction::And)
      for (Value *operand : mask->operands())
        if (Range range = upTo(evolution_.getSCEV(operand)))
          return range;
    return std::nullopt;
  }

  Range findRecurrence(const SCEVAddRecExpr &recurrence) {
    if (!recurrence.isAffine() || !loop_.contains(recurrence.getLoop()))
      return std::nullopt;
    // A loop that may stop early is a search, and those are mostly too short to repay a test.
    const Range iteration = upTo(evolution_.getBackedgeTakenCount(recurrence.getLoop()));
    return add(find(recurrence.getStart()), scale(iteration, recurrence.getOperand(1)));
  }

  /// A narrow value is its own extension if its range does not wrap.
  Range findExtension(const SCEVCastExpr &extension) {
    Range range = find(extension.getOperand());
    const uint64_t bits = evolution_.getTypeSizeInBits(extension.getOperand()->getType()) -
                          (isa<SCEVSignExtendExpr>(extension) ? 1 : 0);
    if (!range || bits > 32)
      return std::nullopt;
    require(*range, range->least, uint64_t{1} << bits);
    require(*range, evolution_.getAddExpr(range->least, range->span), uint64_t{1} << bits);
    range->largestSpan = std::min(range->largestSpan, uint64_t{1} << bits);
    return range;
  }

  Range add(Range left, const Range &right) {
    if (!left || !right)
      return std::nullopt;
    left->least = evolution_.getAddExpr(left->least, right->least);
    left->span = evolution_.getAddExpr(left->span, right->span);
    left->largestSpan = SaturatingAdd(left->largestSpan, right->largestSpan);
    append_range(left->conditions, right->conditions);
    return left;
  }

  Range scale(Range range, const SCEV *factor) {
    if (!range || !evolution_.isLoopInvariant(factor, &loop_))
      return std::nullopt;
    factor = evolution_.getNoopOrSignExtend(factor, word_);
    if (evolution_.isKnownNegative(factor)) {
      range->least = evolution_.getNegativeSCEV(evolution_.getAddExpr(range->least, range->span));
      factor = evolution_.getNegativeSCEV(factor);
    }
    range->least = evolution_.getMulExpr(range->least, factor);
    range->span = evolution_.getMulExpr(range->span, factor);
    range->largestSpan =
        SaturatingMultiply(range->largestSpan, require(*range, factor, kTermLimit));
    return range;
  }

  const Loop &loop_;
  ScalarEvolution &evolution_;
  Type *word_;
};

} // namespace

std::optional<LoopRange> rangeDuring(const Loop &loop, const SCEV *value,
                                     ScalarEvolution &evolution) {
  return RangeFinder(loop, evolution).find(value);
}

} // namespace cheri::compiler
