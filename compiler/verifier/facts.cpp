// What a proof may start from: branches taken, the meaning of operations, and the exits of loops.
#include "verifier/prover.h"

#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

// More than these are ignored, which can only lose a proof.
constexpr size_t kMostCases = 8;
constexpr unsigned kMostDominators = 64;

APInt toBits(Integer value, unsigned bits) {
  return {bits, static_cast<uint64_t>(modulo(value, powerOfTwo(bits)))};
}

ConstantRange toRange(Interval interval, unsigned bits) {
  if (interval.least > interval.most)
    return ConstantRange::getEmpty(bits);
  if (interval.least < 0 || interval.most >= powerOfTwo(bits))
    return ConstantRange::getFull(bits);
  return ConstantRange::getNonEmpty(toBits(interval.least, bits), toBits(interval.most + 1, bits));
}

/// The same comparison, with an unsigned predicate that is not "greater".
Comparison normalise(Comparison comparison) {
  auto &[predicate, left, right, bits] = comparison;
  if (CmpInst::isSigned(predicate)) {
    predicate = ICmpInst::getUnsignedPredicate(predicate);
    left = left + powerOfTwo(bits - 1);
    right = right + powerOfTwo(bits - 1);
  }
  if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate)) {
    predicate = CmpInst::getSwappedPredicate(predicate);
    std::swap(left, right);
  }
  return comparison;
}

} // namespace

Prover::Prover(Terms &terms, BasicBlock &block, unsigned horizon)
    : terms_(terms), horizon_(horizon) {
  believe(block);
  for (const Comparison *each : comparisons_)
    unstudied_.emplace_back(terms_.signatureOf(each->left) | terms_.signatureOf(each->right), each);
}

Prover::Prover(const Prover &parent, Case assumed)
    : terms_(parent.terms_), horizon_(parent.horizon_), assumed_(std::move(assumed)),
      cases_(parent.cases_), comparisons_(make_pointer_range(assumed_.comparisons)) {
  cases_.push_back(&assumed_);
  append_range(comparisons_, parent.comparisons_);
  for (const Comparison *each : comparisons_) {
    const Polynomial left = assume(each->left);
    const Polynomial right = assume(each->right);
    // One that this case has changed may show that the case cannot arise.
    if (left == each->left && right == each->right)
      unstudied_.emplace_back(terms_.signatureOf(left) | terms_.signatureOf(right), each);
    else
      study(*each);
  }
}

void Prover::believe(BasicBlock &block) {
  unsigned count = 0;
  for (const DomTreeNode *node = terms_.dominators.getNode(&block);
       node && count++ < kMostDominators; node = node->getIDom())
    if (terms_.positionOf(node->getBlock()) < horizon_)
      append_range(comparisons_, make_pointer_range(terms_.onEntry(*node->getBlock())));
}

Polynomial Prover::assume(const Polynomial &form) {
  Polynomial result = form;
  for (const Case *assumed : cases_)
    result = terms_.substitute(result, assumed->equalities);
  return result;
}

void Prover::study(uint64_t signature) {
  for (auto &[pending, comparison] : unstudied_) {
    if ((pending & signature) == 0)
      continue;
    pending = 0;
    study(*comparison);
  }
}

void Prover::study(const Comparison &comparison) {
  const auto [predicate, left, right, bits] = normalise(
      {comparison.predicate, assume(comparison.left), assume(comparison.right), comparison.bits});
  if (ICmpInst::isEquality(predicate))
    anchor(left - right, ConstantRange::makeExactICmpRegion(predicate, APInt(bits, 0)));
  if (predicate == CmpInst::ICMP_NE)
    return;
  const Polynomial lesser = terms_.residue(left, bits);
  const Polynomial greater = terms_.residue(right, bits);
  const auto rangeOf = [&](const Polynomial &value) {
    const bool wraps = value.asAtom() && terms_[value.asAtom()].bits != 0;
    const bool isBound =
        &value == &greater && !CmpInst::isSigned(comparison.predicate) && !lesser.isConstant();
    return toRange(wraps && isBound ? intervalOf(resolve(value)) : terms_.intervalOf(value), bits);
  };
  anchor(left, ConstantRange::makeAllowedICmpRegion(predicate, rangeOf(greater)));
  anchor(right, ConstantRange::makeAllowedICmpRegion(CmpInst::getSwappedPredicate(predicate),
                                                     rangeOf(lesser)));
  facts_.push_back(greater - lesser - (predicate == CmpInst::ICMP_ULT ? 1 : 0));
  if (predicate == CmpInst::ICMP_EQ)
    facts_.push_back(lesser - greater);
}

/// Records that `form` lies in `range`, and narrows the atom that stands for it.
void Prover::anchor(Polynomial form, ConstantRange range) {
  const unsigned bits = range.getBitWidth();
  form = terms_.reduce(form, bits);
  isImpossible_ |= form.isConstant() && !range.contains(toBits(form.constant(), bits));
  if (form.terms().empty() || !form.isValid())
    return;
  range = range.subtract(toBits(form.constant(), bits));
  form = form.withoutConstant();
  if (form.terms().back().second < 0) {
    form = form * -1;
    range = ConstantRange(APInt(bits, 0)).sub(range);
  }
  auto known = find_if(anchors_, [&](const Anchor &other) {
    return other.range.getBitWidth() == bits && other.form == form;
  });
  if (known == anchors_.end())
    known = anchors_.insert(known, {form, range, {}});
  known->bounds.push_back(range);
  range = toRange(terms_.intervalOf(terms_.residue(form, bits)), bits).intersectWith(known->range);
  for (const ConstantRange &bound : reverse(known->bounds))
    range = range.intersectWith(bound);
  known->range = range;
  isImpossible_ |= range.isEmptySet();
  if (range.isEmptySet() || range.isFullSet())
    return;

  const Integer first = range.getLower().getZExtValue();
  const Integer span = (range.getUpper() - range.getLower()).getZExtValue() - Integer{1};
  const Integer shift = range.isWrappedSet() ? first : 0;
  const Polynomial offset = terms_.residue(form - shift, bits) - (first - shift);
  facts_.push_back(offset);
  facts_.push_back(span - offset);
  if (const auto atoms = offset.atoms(); atoms.size() == 1 && offset.terms()[0].first[1] == 0) {
    const Integer scale = offset.terms()[0].second;
    const Integer low = scale > 0 ? -offset.constant() : offset.constant() - span;
    Interval &interval = intervals_.try_emplace(atoms[0], terms_[atoms[0]].interval).first->second;
    interval = {std::max(interval.least, -floorDivide(-low, magnitude(scale))),
                std::min(interval.most, floorDivide(low + span, magnitude(scale)))};
    // What holds for a residue holds for its operand, at that width.
    if (const Atom &atom = terms_[atoms[0]]; atom.bits != 0 && atom.bits < bits)
      anchor(atom.operand, toRange(interval, atom.bits));
  }
}

/// Polynomials in which the atom occurs and which are not negative, the likeliest first.
ArrayRef<Polynomial> Prover::factsAbout(AtomId id) {
  const auto [known, isNew] = factsByAtom_.try_emplace(id);
  if (!isNew)
    return known->second;
  const Atom &atom = terms_[id];
  const Polynomial self = Polynomial::of(id);
  SmallVector<Polynomial, 0> facts;
  const auto add = [&](const Polynomial &fact) { facts.push_back(resolve(assume(fact))); };
  if (atom.kind == Atom::Kind::Iteration) {
    // Resolving the other facts needs these.
    facts = known->second = limitsOf(id);
    for (const Polynomial &limit : facts) {
      const Integer step = -limit.coefficientOf(id).constant();
      if (step <= 0 || !limit.coefficientOf(id).isConstant())
        continue;
      const Integer most = floorDivide(intervalOf(limit + self * step).most, step);
      Interval &interval = intervals_.try_emplace(id, atom.interval).first->second;
      interval.most = std::clamp(most, interval.least, interval.most);
    }
  } else if (atom.kind == Atom::Kind::Quotient) {
    const Polynomial rest = resolve(atom.operand) - self * atom.divisor;
    if (const auto divisor = static_cast<uint64_t>(atom.divisor); isPowerOf2_64(divisor)) {
      const Polynomial excess = rest - resolve(terms_.residue(atom.operand, Log2_64(divisor)));
      facts = {excess, excess * -1};
    }
    facts.append({rest, atom.divisor - 1 - rest});
  } else if (atom.kind == Atom::Kind::Residue) {
    if (const Polynomial operand = resolve(atom.operand); intervalOf(operand).least >= 0)
      facts.push_back(operand - self);
  } else if (auto *operation = dyn_cast<BinaryOperator>(atom.value)) {
    const unsigned opcode = operation->getOpcode();
    const Polynomial right = terms_.unsignedOf(operation->getOperand(1));
    const bool divides = is_contained({Instruction::UDiv, Instruction::URem}, opcode) &&
                         prove(resolve(assume(right)) - 1);
    if (divides || opcode == Instruction::And || opcode == Instruction::LShr)
      add(terms_.unsignedOf(operation->getOperand(0)) - self);
    if (opcode == Instruction::And)
      add(right - self);
    if (divides && opcode == Instruction::URem)
      add(right - 1 - self);
  }
  const AtomId leaf = terms_.leavesOf(self).back();
  // NOLINTNEXTLINE(modernize-loop-convert): resolving one fact may study more.
  for (size_t index = 0; index < facts_.size(); ++index) {
    if ((terms_.signatureOf(facts_[index]) & atom.signature) != atom.signature)
      continue;
    // What is known of a later loop rests on this atom, not the other way round.
    const auto leaves = terms_.leavesOf(facts_[index]);
    if (!is_contained(leaves, leaf) || any_of(leaves, [&](AtomId other) {
          return terms_[other].loop && terms_[other].position > atom.position;
        }))
      continue;
    Polynomial fact = resolve(facts_[index]);
    if (!fact.coefficientOf(id).isZero() && intervalOf(fact).least < 0 &&
        !is_contained(facts, fact))
      facts.push_back(std::move(fact));
  }
  const auto [least, most] = intervalOf(self);
  facts.append({self - least, most - self});
  return known->second = std::move(facts);
}

/// A loop cannot have gone round past an iteration in which one of its exits was taken.
SmallVector<Polynomial, 0> Prover::limitsOf(AtomId iteration) {
  const Loop &loop = *terms_[iteration].loop;
  const unsigned header = terms_[iteration].position;
  if (header >= horizon_)
    return {};
  const Polynomial count = Polynomial::of(iteration);
  SmallVector<Polynomial, 0> limits;
  const auto limit = [&](const Comparison &comparison) {
    auto [predicate, left, right, bits] = normalise(
        {comparison.predicate, assume(comparison.left), assume(comparison.right), comparison.bits});
    if (predicate == CmpInst::ICMP_NE) {
      left = terms_.reduce(left - right, bits);
      left = left.coefficientOf(iteration).constant() < 0 ? left * -1 : left;
      right = 0;
    } else if (left.coefficientOf(iteration).isZero()) {
      std::tie(left, right) = std::pair(-1 - right, -1 - left);
    }
    const Polynomial step = left.coefficientOf(iteration);
    const Polynomial start = left - step * count;
    if (predicate == CmpInst::ICMP_EQ || !step.isConstant() || step.constant() <= 0 ||
        terms_.positionOf(start) >= header || terms_.positionOf(right) >= header)
      return;
    const auto stride = static_cast<uint64_t>(step.constant());
    if (predicate == CmpInst::ICMP_NE) {
      if (isPowerOf2_64(stride) && (stride == 1 || terms_.reduce(start, Log2_64(stride)).isZero()))
        limits.push_back(resolve(terms_.residue(start * -1, bits)) - step * count);
      else if (start.commonFactor() % stride == 0 && start.constant() % stride == 0)
        limits.push_back(resolve(terms_.residue(start.dividedBy(stride) * -1, bits)) - count);
      return;
    }
    // It goes on while `start + step * count` is below `end`, which it cannot jump over.
    const Polynomial end = terms_.residue(right, bits) + (predicate == CmpInst::ICMP_ULE ? 1 : 0);
    if (prove(resolve(terms_.residue(start, bits) - end)))
      limits.push_back(count * -1);
    else if (prove(resolve(powerOfTwo(bits) - step - end)))
      limits.push_back(resolve(terms_.residue(end - start + step - 1, bits)) - step * count);
  };
  // Every way round passes these edges.
  BasicBlock *latch = loop.getLoopLatch();
  for_each(terms_.onEdge(*latch, *loop.getHeader()), limit);
  for (const DomTreeNode *node = terms_.dominators.getNode(latch);
       node->getBlock() != loop.getHeader(); node = node->getIDom())
    for_each(terms_.onEntry(*node->getBlock()), limit);
  return limits;
}

SmallVector<Prover::Case, 0> Prover::casesOf(AtomId id) {
  Value *value = terms_[id].value;
  const auto choose = [&](Value *chosen, Comparisons comparisons) {
    return Case{{{id, assume(terms_.unsignedOf(chosen))}}, std::move(comparisons)};
  };
  if (auto *select = dyn_cast_if_present<SelectInst>(value))
    return {choose(select->getTrueValue(), terms_.implied(select->getCondition(), true)),
            choose(select->getFalseValue(), terms_.implied(select->getCondition(), false))};
  if (auto *extreme = dyn_cast_if_present<MinMaxIntrinsic>(value)) {
    Comparison first{extreme->getPredicate(), terms_.of(extreme->getLHS()),
                     terms_.of(extreme->getRHS()), Terms::widthOf(*extreme)};
    Comparison second = first;
    second.predicate = CmpInst::getInversePredicate(first.predicate);
    return {choose(extreme->getLHS(), {first}), choose(extreme->getRHS(), {second})};
  }
  if (auto *excess = dyn_cast_if_present<IntrinsicInst>(value);
      excess && excess->getIntrinsicID() == Intrinsic::usub_sat) {
    const Polynomial left = terms_.of(excess->getArgOperand(0));
    const Polynomial right = terms_.of(excess->getArgOperand(1));
    const unsigned bits = Terms::widthOf(*excess);
    return {{{{id, assume(terms_.residue(left - right, bits))}},
             {{CmpInst::ICMP_UGT, left, right, bits}}},
            {{{id, 0}}, {{CmpInst::ICMP_ULE, left, right, bits}}}};
  }

  auto *phi = dyn_cast_if_present<PHINode>(value);
  if (!phi || phi->getNumIncomingValues() > kMostCases)
    return {};
  BasicBlock &merge = *phi->getParent();
  const DomTreeNode *fork = terms_.dominators.getNode(&merge)->getIDom();
  SmallVector<Case, 0> cases;
  for (BasicBlock *from : phi->blocks()) {
    if (terms_.dominators.dominates(&merge, from))
      return {};
    Case &each = cases.emplace_back(Case{terms_.phisOnEdge(*from, merge), {}});
    for (Polynomial &replacement : make_second_range(each.equalities))
      replacement = assume(replacement);
    if (terms_.positionOf(&merge) >= horizon_)
      continue;
    each.comparisons = terms_.onEdge(*from, merge);
    for (const DomTreeNode *node = terms_.dominators.getNode(from);
         node != fork && each.comparisons.size() < kMostDominators; node = node->getIDom())
      append_range(each.comparisons, terms_.onEntry(*node->getBlock()));
  }
  return cases;
}

} // namespace cheri::verifier
