#include "verifier/terms.h"

#include "verifier/vocabulary.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::verifier {
namespace {

// An expression that is deeper or longer than this becomes an atom, so reading takes linear time.
constexpr unsigned kDeepest = 48;
constexpr size_t kMostTerms = 12;

/// The congruent number that is nearest to zero.
Integer balance(Integer value, unsigned bits) {
  return modulo(value + powerOfTwo(bits - 1), powerOfTwo(bits)) - powerOfTwo(bits - 1);
}

bool isNumber(const Value &value) {
  return value.getType()->isIntOrPtrTy() && Terms::widthOf(value) <= 64;
}

ConstantRange rangeOf(const Value &value, unsigned depth = 0) {
  ConstantRange range = computeConstantRange(&value, false, /*UseInstrInfo=*/false);
  const auto *phi = dyn_cast<PHINode>(&value);
  if (!phi || depth > 1)
    return range;
  range = ConstantRange::getEmpty(range.getBitWidth());
  for (const Value *incoming : phi->incoming_values())
    if (!range.isFullSet())
      range = range.unionWith(rangeOf(*incoming, depth + 1), ConstantRange::Unsigned);
  return range;
}

} // namespace

Terms::Terms(Function &function)
    : layout(function.getDataLayout()), dominators(function), loops(dominators) {
  unsigned position = 0;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
    positions_[block] = ++position;
    for (const Instruction &instruction : *block)
      positions_[&instruction] = ++position;
  }
}

unsigned Terms::widthOf(const Value &value) {
  return value.getType()->isPointerTy() ? 64 : value.getType()->getScalarSizeInBits();
}

unsigned Terms::positionOf(const Polynomial &form) const {
  unsigned position = 0;
  for (const AtomId id : form.atoms())
    position = std::max(position, (*this)[id].position);
  return position;
}

SmallVector<AtomId, 8> Terms::leavesOf(const Polynomial &form) const {
  SmallVector<AtomId, 8> atoms = form.atoms();
  for (size_t index = 0; index < atoms.size(); ++index)
    for (const AtomId inner : (*this)[atoms[index]].operand.atoms())
      if (!is_contained(atoms, inner))
        atoms.push_back(inner);
  erase_if(atoms, [&](AtomId id) { return !(*this)[id].operand.terms().empty(); });
  return atoms;
}

uint64_t Terms::signatureOf(const Polynomial &form) const {
  uint64_t signature = 0;
  for (const Polynomial::Term &term : form.terms())
    for (const AtomId id : term.first)
      signature |= id ? (*this)[id].signature : 0;
  return signature;
}

KnownBits Terms::knownBits(Value *value) const {
  return computeKnownBits(value, layout, nullptr, nullptr, nullptr, /*UseInstrInfo=*/false);
}

AtomId Terms::add(Atom atom) {
  if (atom.signature == 0)
    atom.signature = uint64_t{1} << atoms_.size() % 64;
  atoms_.push_back(std::move(atom));
  return atoms_.size();
}

AtomId Terms::derive(Atom atom) {
  atom.position = positionOf(atom.operand);
  atom.signature = signatureOf(atom.operand);
  // Invalid polynomials look alike, but are not known to be equal.
  if (!atom.operand.isValid())
    return add(atom);
  AtomId &id = derived_[{atom.bits, atom.divisor, atom.operand}];
  return id ? id : id = add(atom);
}

Polynomial Terms::atomOf(Value *value) {
  // Each use of an undefined value may see other bits.
  if (const AtomId known = values_.lookup(value); known && !isa<UndefValue>(value))
    return Polynomial::of(known);
  Atom atom{.kind = Atom::Kind::Value,
            .interval = {0, powerOfTwo(std::min(widthOf(*value), 64U)) - 1},
            .position = positionOf(value),
            .value = value};
  if (value->getType()->isIntegerTy() && isNumber(*value) && !isa<UndefValue>(value)) {
    const KnownBits bits = knownBits(value);
    const ConstantRange range = rangeOf(*value);
    if (!bits.hasConflict() && !range.isEmptySet()) {
      atom.interval = {APIntOps::umax(bits.getMinValue(), range.getUnsignedMin()).getZExtValue(),
                       APIntOps::umin(bits.getMaxValue(), range.getUnsignedMax()).getZExtValue()};
      atom.alignment = bits.countMinTrailingZeros();
    }
  }
  return Polynomial::of(values_[value] = add(atom));
}

void Terms::declareAligned(LoadInst &load, unsigned alignment) {
  atoms_[atomOf(&load).asAtom() - 1].alignment = alignment;
}

void Terms::declareFixed(LoadInst &load, LoadInst &first) {
  forms_[&load] = atomOf(&first);
  atoms_[forms_[&load].asAtom() - 1].position = 0;
}

void Terms::readLoops() {
  for (const Loop *loop : loops.getLoopsInPreorder())
    for (PHINode &phi : loop->getHeader()->phis())
      of(&phi);
}

Polynomial Terms::reduce(const Polynomial &form, unsigned bits) const {
  if (!form.isValid())
    return form;
  Polynomial result = balance(form.constant(), bits);
  bool changed = false;
  for (const auto &[monomial, coefficient] : form.terms()) {
    const Integer factor = balance(coefficient, bits);
    if (factor == 0)
      continue;
    // Only so many low bits of the term's atoms matter.
    const unsigned needed = bits - countr_zero(static_cast<uint64_t>(factor));
    const auto simplifies = [&](AtomId id) {
      return id && std::max((*this)[id].alignment, (*this)[id].bits) >= needed;
    };
    if (none_of(monomial, simplifies)) {
      result.add(monomial, factor);
      continue;
    }
    changed = true;
    result = std::move(result) + Polynomial().add(monomial, factor).map([&](AtomId id) {
      if ((*this)[id].alignment >= needed)
        return Polynomial();
      return simplifies(id) ? reduce((*this)[id].operand, needed) : Polynomial::of(id);
    });
  }
  return changed ? reduce(result, bits) : result;
}

Polynomial Terms::residue(const Polynomial &form, unsigned bits) {
  const Integer modulus = powerOfTwo(bits);
  const Polynomial reduced = reduce(form, bits);
  for (const Polynomial &each : {reduced, form}) {
    const auto [least, most] = intervalOf(each);
    if (most < kInfinity && floorDivide(least, modulus) == floorDivide(most, modulus))
      return each - floorDivide(least, modulus) * modulus;
  }
  if (const unsigned shift = countr_zero(static_cast<uint64_t>(reduced.commonFactor()));
      shift != 0 && shift < bits)
    return residue(reduced.dividedBy(powerOfTwo(shift)), bits - shift) * powerOfTwo(shift) +
           modulo(reduced.constant(), powerOfTwo(shift));
  return Polynomial::of(derive({.kind = Atom::Kind::Residue,
                                .interval = {0, modulus - 1},
                                .operand = reduced,
                                .bits = bits}));
}

Polynomial Terms::quotient(const Polynomial &dividend, Integer divisor) {
  if (dividend.commonFactor() % divisor == 0)
    return dividend.dividedBy(divisor);
  const auto [least, most] = intervalOf(dividend);
  unsigned alignment = 0;
  if (const auto narrow = static_cast<uint64_t>(divisor); isPowerOf2_64(narrow) && narrow < 32)
    while (alignment < 3 && reduce(dividend, Log2_64(narrow) + alignment + 1).isZero())
      ++alignment;
  return Polynomial::of(
      derive({.kind = Atom::Kind::Quotient,
              .interval = {std::max<Integer>(least, 0) / divisor,
                           std::clamp<Integer>(most, 0, powerOfTwo(64) - 1) / divisor},
              .alignment = alignment,
              .operand = dividend,
              .divisor = divisor}));
}

Polynomial Terms::substitute(const Polynomial &form, const Equalities &equalities) {
  uint64_t signature = 0;
  for (const AtomId id : make_first_range(equalities))
    signature |= (*this)[id].signature;
  if ((signatureOf(form) & signature) == 0)
    return form;
  return form.map([&](AtomId id) {
    for (const auto &[replaced, replacement] : equalities)
      if (replaced == id)
        return replacement;
    const Atom &atom = (*this)[id];
    if (atom.kind == Atom::Kind::Residue)
      return residue(substitute(atom.operand, equalities), atom.bits);
    if (atom.kind == Atom::Kind::Quotient)
      return quotient(substitute(atom.operand, equalities), atom.divisor);
    return Polynomial::of(id);
  });
}

Polynomial Terms::signedOf(Value *value) {
  const Integer half = powerOfTwo(widthOf(*value) - 1);
  return widthOf(*value) == 64 ? of(value) : residue(of(value) + half, widthOf(*value)) - half;
}

Polynomial Terms::of(Value *value) {
  if (const auto known = forms_.find(value); known != forms_.end())
    return known->second;
  if (isa<UndefValue>(value))
    return atomOf(value);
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
  if (!form || !form->isValid() || form->terms().size() > kMostTerms)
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
  const APInt possible = ~knownBits(left).Zero;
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
  if (!possible.intersects(~knownBits(right).Zero) ||
      (opcode == Instruction::Xor && mask && mask->isSignMask()))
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
