// Turns values into polynomials, and branches into comparisons.
#include "verifier/terms.h"
#include "verifier/vocabulary.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::verifier {
namespace {

// An expression that is deeper or longer than this becomes an atom, so reading takes linear time.
constexpr unsigned kDeepest = 48;
constexpr size_t kMostTerms = 12;

} // namespace

void Terms::readLoops() {
  for (const Loop *loop : loops.getLoopsInPreorder())
    for (PHINode &phi : loop->getHeader()->phis())
      of(&phi);
}

Polynomial Terms::signedOf(Value *value) {
  const Integer half = powerOfTwo(widthOf(*value) - 1);
  return widthOf(*value) == 64 ? of(value) : residue(of(value) + half, widthOf(*value)) - half;
}

Polynomial Terms::of(Value *value) {
  if (const auto known = forms_.find(value); known != forms_.end())
    return known->second;
  // An address and its neighbours stay related, whatever becomes an atom.
  if (auto *word = dyn_cast<PtrToIntOperator>(value); word && value->getType()->isIntegerTy(64))
    return of(word->getPointerOperand());
  if (APInt offset(64, 0); isa<GEPOperator>(value) && value->getType()->isPointerTy()) {
    Value *base = value;
    while (isa<GEPOperator>(base) && cast<GEPOperator>(base)->hasAllConstantIndices() &&
           cast<GEPOperator>(base)->accumulateConstantOffset(layout, offset))
      base = cast<GEPOperator>(base)->getPointerOperand();
    if (base != value)
      return reduce(of(base) + offset.getSExtValue(), 64);
  }
  ++depth_;
  std::optional<Polynomial> form =
      isNumber(*value) && (depth_ < kDeepest || isa<ConstantData>(value)) ? read(value)
                                                                          : std::nullopt;
  --depth_;
  // A read that came round a loop may have settled the value already.
  if (const auto known = forms_.find(value); known != forms_.end() && !isa<PHINode>(value))
    return known->second;
  if (form)
    form = reduce(*form, widthOf(*value));
  // The end of a checked block must stay its start plus its length.
  const auto *sum = dyn_cast<BinaryOperator>(value);
  const bool isEnd = sum && any_of(sum->operands(), [](Value *v) { return calls(*v, kLength); });
  if (!form || !form->isValid() || (form->terms().size() > kMostTerms && !isEnd))
    form = atomOf(value);
  history_.push_back(value);
  return forms_[value] = *form;
}

std::optional<Polynomial> Terms::read(Value *value) {
  if (const auto *number = dyn_cast<ConstantInt>(value))
    return number->getSExtValue();
  if (isa<ConstantPointerNull>(value))
    return 0;
  if (auto *phi = dyn_cast<PHINode>(value))
    return readPhi(*phi);
  if (auto *address = dyn_cast<GEPOperator>(value)) {
    SmallMapVector<Value *, APInt, 4> indices;
    APInt offset(64, 0);
    if (!address->collectOffset(layout, 64, indices, offset) ||
        !all_of(make_first_range(indices), [](Value *index) { return isNumber(*index); }))
      return std::nullopt;
    Polynomial sum = of(address->getPointerOperand()) + offset.getSExtValue();
    for (const auto &[index, scale] : indices)
      sum = sum + signedOf(index) * scale.getSExtValue();
    return sum;
  }
  Value *left = nullptr;
  Value *right = nullptr;
  if (match(value, m_Intrinsic<Intrinsic::ptrmask>(m_Value(left), m_Value(right))))
    return readBitwise(Instruction::And, left, right);
  if (calls(*value, kOpaque))
    return of(cast<CallInst>(value)->getArgOperand(0));

  auto *operation = dyn_cast<Operator>(value);
  if (!operation || operation->getNumOperands() == 0 || !isNumber(*operation->getOperand(0)))
    return std::nullopt;
  left = operation->getOperand(0);
  right = operation->getOperand(operation->getNumOperands() - 1);
  const unsigned width = widthOf(*value);
  const auto *number = dyn_cast<ConstantInt>(right);
  const std::optional<Integer> shift = number && number->getValue().ult(width)
                                           ? std::optional(powerOfTwo(number->getZExtValue()))
                                           : std::nullopt;
  switch (const unsigned opcode = operation->getOpcode()) {
  case Instruction::Freeze:
  case Instruction::Trunc:
  case Instruction::PtrToInt:
  case Instruction::PtrToAddr:
    return of(left);
  case Instruction::ZExt:
  case Instruction::IntToPtr:
    return widthOf(*left) == 64 ? of(left) : unsignedOf(left);
  case Instruction::SExt:
    return signedOf(left);
  case Instruction::Add:
    return of(left) + of(right);
  case Instruction::Sub:
    return of(left) - of(right);
  case Instruction::Mul:
    return of(left) * of(right);
  case Instruction::Shl:
    return shift ? std::optional(of(left) * *shift) : std::nullopt;
  case Instruction::LShr:
    return shift ? std::optional(quotient(unsignedOf(left), *shift)) : std::nullopt;
  case Instruction::AShr:
    if (const Integer half = powerOfTwo(width - 1); shift)
      return quotient(residue(of(left) + half, width), *shift) - half / *shift;
    return std::nullopt;
  case Instruction::UDiv:
  case Instruction::URem: {
    if (!number || number->isZero())
      return std::nullopt;
    const Polynomial whole = quotient(unsignedOf(left), number->getZExtValue());
    return opcode == Instruction::UDiv ? whole : of(left) - whole * number->getZExtValue();
  }
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
    return readBitwise(opcode, left, right);
  default:
    return std::nullopt;
  }
}

std::optional<Polynomial> Terms::readBitwise(unsigned opcode, Value *left, Value *right) {
  const APInt *mask = nullptr;
  match(right, m_APInt(mask));
  if (opcode == Instruction::And && !mask)
    return std::nullopt;
  const APInt possible = ~bits_.of(*left).Zero;
  if (opcode == Instruction::And) {
    // It keeps one run of bits, if those that are zero anyway are counted in.
    const unsigned low = mask->countr_zero();
    const unsigned high = mask->getActiveBits();
    if (low >= high ||
        !(APInt::getBitsSet(mask->getBitWidth(), low, high) & possible).isSubsetOf(*mask))
      return std::nullopt;
    const Polynomial kept = high >= possible.getActiveBits() ? of(left) : residue(of(left), high);
    return low == 0 ? kept : kept - residue(of(left), low);
  }
  if (!possible.intersects(~bits_.of(*right).Zero) ||
      (opcode == Instruction::Xor && mask && mask->isSignMask()))
    return of(left) + of(right);
  if (opcode == Instruction::Or && mask && mask->getActiveBits() - 1 < 16 &&
      reduce(of(left), mask->getActiveBits()).isZero())
    return of(left) + of(right);
  if (opcode == Instruction::Xor && mask && possible.isSubsetOf(*mask))
    return of(right) - of(left);
  if (opcode == Instruction::Or && mask && mask->isMask())
    return of(left) - residue(of(left), mask->countr_one()) + of(right);
  if (opcode == Instruction::Or && mask && (~*mask).isMask())
    return residue(of(left), mask->countr_zero()) + of(right);
  return std::nullopt;
}

/// A phi whose values agree is that value. One that each way round its loop moves by the same
/// invariant step is `start + step * k`.
std::optional<Polynomial> Terms::readPhi(PHINode &phi) {
  BasicBlock *header = phi.getParent();
  const Loop *loop = loops.getLoopFor(header);
  const auto precedes = [&](BasicBlock *from) {
    return positionOf(from) != 0 && positionOf(from) < positionOf(header);
  };
  if (all_of(phi.blocks(), precedes)) {
    const Polynomial first = of(phi.getIncomingValue(0));
    const auto agrees = [&](Value *incoming) { return of(incoming) == first; };
    return all_of(drop_begin(phi.incoming_values()), agrees) ? std::optional(first) : std::nullopt;
  }
  if (!loop || loop->getHeader() != header || phi.getNumIncomingValues() != 2 ||
      !loop->getLoopLatch())
    return std::nullopt;
  // Reading the start may lead round an outer loop, and so to this phi.
  const Polynomial start = of(phi.getIncomingValueForBlock(loop->getLoopPredecessor()));
  if (const auto known = forms_.find(&phi); known != forms_.end())
    return known->second;
  const Polynomial self = forms_[&phi] = atomOf(&phi);
  const size_t mark = history_.size();
  const Polynomial step =
      reduce(of(phi.getIncomingValueForBlock(loop->getLoopLatch())) - self, widthOf(phi));
  if (!step.isValid() || positionOf(step) >= positionOf(header))
    return std::nullopt;
  // What was read in terms of the phi itself will be read again.
  for (const Value *value : drop_begin(history_, mark))
    if (const auto found = forms_.find(value); found != forms_.end() &&
                                               (signatureOf(found->second) & signatureOf(self)) &&
                                               is_contained(leavesOf(found->second), self.asAtom()))
      forms_.erase(found);
  AtomId &iteration = iterations_[loop];
  if (!iteration)
    iteration = add({.kind = Atom::Kind::Iteration,
                     .interval = {0, powerOfTwo(64) - 1},
                     .position = positionOf(header),
                     .loop = loop});
  return start + step * Polynomial::of(iteration);
}

Comparisons Terms::implied(Value *condition, bool outcome) {
  Comparisons found;
  SmallVector<std::pair<Value *, bool>> pending{{condition, outcome}};
  SmallPtrSet<Value *, 8> seen;
  while (!pending.empty()) {
    const auto [value, holds] = pending.pop_back_val();
    Value *left = nullptr;
    Value *right = nullptr;
    CmpPredicate predicate;
    if (!seen.insert(value).second)
      continue;
    if (holds ? match(value, m_LogicalAnd(m_Value(left), m_Value(right)))
              : match(value, m_LogicalOr(m_Value(left), m_Value(right)))) {
      pending.append({{left, holds}, {right, holds}});
    } else if (match(value, m_Not(m_Value(left)))) {
      pending.emplace_back(left, !holds);
    } else if (match(value, m_Freeze(m_Value(left)))) {
      pending.emplace_back(left, holds);
    } else if (match(value, m_ICmp(predicate, m_Value(left), m_Value(right))) && isNumber(*left)) {
      const CmpInst::Predicate held =
          holds ? CmpInst::Predicate(predicate) : CmpInst::getInversePredicate(predicate);
      // One comparison of an OR with a power of two stands for one of each operand.
      const APInt *limit = nullptr;
      const bool splits =
          match(right, m_APInt(limit)) &&
          ((held == CmpInst::ICMP_ULT && limit->isPowerOf2()) ||
           (held == CmpInst::ICMP_ULE && limit->isMask()) ||
           (held == CmpInst::ICMP_SGT && limit->isAllOnes()) ||
           (limit->isZero() && is_contained({CmpInst::ICMP_EQ, CmpInst::ICMP_SGE}, held)));
      SmallSetVector<Value *, 4> parts(from_range, ArrayRef(left));
      for (size_t index = 0; index < parts.size(); ++index) {
        found.push_back({held, of(parts[index]), of(right), widthOf(*left)});
        if (splits && match(parts[index], m_Or(m_Value(), m_Value())))
          parts.insert_range(cast<User>(parts[index])->operands());
      }
    } else if (match(value, m_Trunc(m_Value(left))) && isNumber(*left)) {
      found.push_back({CmpInst::ICMP_EQ, reduce(of(left), 1), holds ? 1 : 0, 1});
    }
  }
  return found;
}

Comparisons Terms::onEdge(BasicBlock &from, BasicBlock &to) {
  if (auto *branch = dyn_cast<BranchInst>(from.getTerminator());
      branch && branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1))
    return implied(branch->getCondition(), branch->getSuccessor(0) == &to);
  auto *choice = dyn_cast<SwitchInst>(from.getTerminator());
  if (!choice || !isNumber(*choice->getCondition()))
    return {};
  const Polynomial value = of(choice->getCondition());
  const unsigned bits = widthOf(*choice->getCondition());
  if (choice->getDefaultDest() == &to) {
    Comparisons found;
    for (const auto &each : make_range(choice->case_begin(), choice->case_end()))
      if (each.getCaseSuccessor() != &to && found.size() < kMostTerms)
        found.push_back({CmpInst::ICMP_NE, value, of(each.getCaseValue()), bits});
    return found;
  }
  Interval cases{kInfinity, 0};
  for (const auto &each : choice->cases())
    if (const Integer number = each.getCaseValue()->getZExtValue(); each.getCaseSuccessor() == &to)
      cases = {std::min(cases.least, number), std::max(cases.most, number)};
  return {{CmpInst::ICMP_UGE, value, cases.least, bits},
          {CmpInst::ICMP_ULE, value, cases.most, bits}};
}

const Comparisons &Terms::onEntry(BasicBlock &block) {
  const auto [place, isNew] = entries_.try_emplace(&block);
  if (!isNew || block.isEntryBlock())
    return place->second;
  BasicBlock *above = dominators.getNode(&block)->getIDom()->getBlock();
  if (all_of(predecessors(&block), [&](BasicBlock *other) {
        return other == above || dominators.dominates(&block, other);
      }))
    place->second = onEdge(*above, block);
  return place->second;
}

Equalities Terms::phisOnEdge(BasicBlock &from, BasicBlock &to) {
  Equalities equalities;
  for (PHINode &phi : to.phis())
    if (isNumber(phi) && valueOf(of(&phi)) == &phi)
      equalities.emplace_back(of(&phi).asAtom(), unsignedOf(phi.getIncomingValueForBlock(&from)));
  if (const Loop *loop = loops.getLoopFor(&to); loop && loop->getHeader() == &to)
    if (const AtomId id = iterations_.lookup(loop))
      equalities.emplace_back(id, loop->contains(&from) ? Polynomial::of(id) + 1 : 0);
  return equalities;
}

} // namespace cheri::verifier
