#include "verifier/bits.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::verifier {
namespace {

constexpr unsigned kDeepest = 12;

} // namespace

KnownBits Bits::of(const Value &value, unsigned depth) {
  if (!value.getType()->isIntegerTy())
    return {64};
  if (const auto *number = dyn_cast<ConstantInt>(&value))
    return KnownBits::makeConstant(number->getValue());
  KnownBits nothing(value.getType()->getIntegerBitWidth());
  const auto *instruction = dyn_cast<Instruction>(&value);
  if (!instruction || (depth > kDeepest && !known_.contains(&value)))
    return nothing;
  // A value that depends on itself meets this entry.
  if (const auto [place, isNew] = known_.try_emplace(&value, nothing); !isNew)
    return place->second;
  const KnownBits bits = compute(*instruction, depth + 1);
  return known_[&value] = bits;
}

KnownBits Bits::compute(const Instruction &instruction, unsigned depth) {
  const unsigned width = instruction.getType()->getIntegerBitWidth();
  const auto operand = [&](unsigned index) { return of(*instruction.getOperand(index), depth); };
  const auto *amount = dyn_cast_if_present<ConstantInt>(
      instruction.isBinaryOp() ? instruction.getOperand(1) : nullptr);
  const bool shifts = amount && amount->getValue().ult(width);
  KnownBits bits(width);
  switch (instruction.getOpcode()) {
  case Instruction::And:
    return operand(0) & operand(1);
  case Instruction::Or:
    return operand(0) | operand(1);
  case Instruction::Xor:
    return operand(0) ^ operand(1);
  case Instruction::Add:
    return KnownBits::add(operand(0), operand(1));
  case Instruction::Sub:
    return KnownBits::sub(operand(0), operand(1));
  case Instruction::Mul:
    return KnownBits::mul(operand(0), operand(1));
  case Instruction::Shl:
    return shifts ? KnownBits::shl(operand(0), operand(1)) : bits;
  case Instruction::AShr:
    return shifts ? KnownBits::ashr(operand(0), operand(1)) : bits;
  case Instruction::LShr:
    bits.Zero.setHighBits(operand(0).countMinLeadingZeros());
    return shifts ? KnownBits::lshr(operand(0), operand(1)) : bits;
  case Instruction::UDiv:
    return amount && !amount->isZero() ? KnownBits::udiv(operand(0), operand(1)) : bits;
  case Instruction::URem:
    return amount && !amount->isZero() ? KnownBits::urem(operand(0), operand(1)) : bits;
  case Instruction::Freeze:
  case Instruction::Trunc:
  case Instruction::ZExt:
    return operand(0).zextOrTrunc(width);
  case Instruction::SExt:
    return operand(0).sext(width);
  case Instruction::Select:
    return operand(1).intersectWith(operand(2));
  case Instruction::PHI:
    return ofPhi(cast<PHINode>(instruction), depth);
  default:
    break;
  }
  if (match(&instruction, m_Intrinsic<Intrinsic::umin>()))
    return KnownBits::umin(operand(0), operand(1));
  if (isa<MinMaxIntrinsic>(instruction))
    return operand(0).intersectWith(operand(1));
  if (match(&instruction, m_Intrinsic<Intrinsic::ctpop>()) ||
      match(&instruction, m_Intrinsic<Intrinsic::ctlz>(m_Value(), m_Zero())) ||
      match(&instruction, m_Intrinsic<Intrinsic::cttz>(m_Value(), m_Zero())))
    bits.Zero.setBitsFrom(std::min(width, Log2_32(width) + 1));
  return bits;
}

KnownBits Bits::ofPhi(const PHINode &phi, unsigned depth) {
  const unsigned width = phi.getType()->getIntegerBitWidth();
  std::optional<KnownBits> common;
  for (const Value *incoming : phi.incoming_values()) {
    KnownBits bits(width);
    // A step keeps the low zeroes that it has itself.
    if (const Value *step = nullptr; match(incoming, m_c_Add(m_Specific(&phi), m_Value(step))))
      bits.Zero.setLowBits(of(*step, depth).countMinTrailingZeros());
    else
      bits = of(*incoming, depth);
    common = common ? common->intersectWith(bits) : bits;
  }
  return common.value_or(KnownBits(width));
}

ConstantRange Bits::rangeOf(const Value &value, unsigned depth) {
  ConstantRange known = ConstantRange::fromKnownBits(of(value), /*IsSigned=*/false);
  if (depth > 2 || !value.getType()->isIntegerTy())
    return known;
  ConstantRange range = ConstantRange::getEmpty(known.getBitWidth());
  if (const auto *extreme = dyn_cast<MinMaxIntrinsic>(&value)) {
    range = ConstantRange::intrinsic(
        extreme->getIntrinsicID(),
        {rangeOf(*extreme->getLHS(), depth + 1), rangeOf(*extreme->getRHS(), depth + 1)});
  } else if (isa<PHINode, SelectInst>(value) && cast<User>(value).getNumOperands() <= 32) {
    for (const Value *choice : drop_begin(cast<User>(value).operands(), isa<SelectInst>(value)))
      if (!range.contains(known))
        range = range.unionWith(rangeOf(*choice, depth + 1), ConstantRange::Unsigned);
  } else {
    return known;
  }
  return range.intersectWith(known, ConstantRange::Unsigned);
}

} // namespace cheri::verifier
