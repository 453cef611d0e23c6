#include "verifier/prover.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/SaveAndRestore.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

// These bound the work for one goal. Reaching one loses a proof; it never makes a wrong one.
constexpr int kMostSteps = 40;
constexpr unsigned kDeepestProof = 7;
constexpr size_t kMostCases = 8;
constexpr size_t kMostNestedCases = 3;
constexpr int kMostCasesInAll = 40;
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

Interval Prover::intervalOf(const Polynomial &form) {
  study(terms_.signatureOf(form));
  for (const AtomId id : form.atoms())
    if (terms_[id].loop)
      std::ignore = factsAbout(id);
  return form.interval([&](AtomId id) { return intervals_.lookup_or(id, terms_[id].interval); });
}

/// An equal polynomial, without the residues that can be shown not to wrap.
Polynomial Prover::resolve(const Polynomial &form) {
  return form.map([&](AtomId id) {
    const Atom &atom = terms_[id];
    if (atom.kind != Atom::Kind::Residue && atom.kind != Atom::Kind::Quotient)
      return Polynomial::of(id);
    // While an atom is being resolved, it stands for itself.
    if (const auto [known, isNew] = resolved_.try_emplace(id, Polynomial::of(id)); !isNew)
      return known->second;
    const Polynomial result = atom.kind == Atom::Kind::Residue
                                  ? resolveResidue(id)
                                  : terms_.quotient(resolve(atom.operand), atom.divisor);
    if (!result.isValid())
      return Polynomial::of(id);
    return resolved_[id] = result;
  });
}

Polynomial Prover::resolveResidue(AtomId id) {
  const Atom &atom = terms_[id];
  study(atom.signature);
  if (const std::optional<Polynomial> plain = unwrap(resolve(atom.operand), atom.bits))
    return *plain;
  // A part of the operand that a comparison has bounded may stand in for that part.
  for (size_t index = 0; index < anchors_.size(); ++index) {
    const Polynomial &form = anchors_[index].form;
    const ConstantRange range = anchors_[index].range;
    if (range.isEmptySet() || (terms_.signatureOf(form) & ~atom.signature))
      continue;
    const auto &[monomial, coefficient] = form.terms().back();
    const auto *shared =
        find_if(atom.operand.terms(), [&](const auto &term) { return term.first == monomial; });
    if (shared == atom.operand.terms().end() || shared->second % coefficient != 0)
      continue;
    const Integer scale = shared->second / coefficient;
    const Polynomial part = form - (range.isWrappedSet() ? range.getLower().getZExtValue() : 0);
    const Polynomial rest = terms_.reduce(atom.operand - part * scale, atom.bits);
    const Polynomial bounded = terms_.residue(part, range.getBitWidth());
    if (range.getBitWidth() + countr_zero(static_cast<uint64_t>(scale)) < atom.bits ||
        rest.terms().size() >= atom.operand.terms().size() || bounded == part ||
        is_contained(bounded.atoms(), id))
      continue;
    if (const std::optional<Polynomial> plain = unwrap(resolve(bounded * scale + rest), atom.bits))
      return *plain;
  }
  return terms_.residue(resolve(atom.operand), atom.bits);
}

/// The congruent polynomial that lies from 0 up to 2^`bits`, if it differs only in its constant.
std::optional<Polynomial> Prover::unwrap(const Polynomial &form, unsigned bits) {
  const Integer modulus = powerOfTwo(bits);
  const auto [least, most] = intervalOf(form);
  if (most < kInfinity && floorDivide(least, modulus) == floorDivide(most, modulus))
    return form - floorDivide(least, modulus) * modulus;
  // Without a better hint, a constant just below the modulus is taken for a small negative one.
  const Integer hint =
      most < kInfinity && most - least < modulus ? most : form.constant() + modulus / 4;
  const Polynomial first = form - floorDivide(hint, modulus) * modulus;
  const bool isLow = hint == most || first.constant() < 0;
  for (const Polynomial &candidate : {first, isLow ? first + modulus : first - modulus})
    if (prove(modulus - 1 - candidate) && prove(candidate))
      return candidate;
  return std::nullopt;
}

bool Prover::isNonNegative(const Polynomial &goal) {
  int casesLeft = kMostCasesInAll;
  return terms_.intervalOf(goal).least >= 0 || proveByCases(goal, casesLeft);
}

bool Prover::isBetween(const Polynomial &low, const Polynomial &start, const Polynomial &length,
                       const Polynomial &high) {
  if (const Polynomial below = start - low, above = high - start - length;
      below.isConstant() && above.isConstant() && length.isConstant())
    return below.constant() >= 0 && above.constant() >= 0 &&
           (high - low).constant() <= powerOfTwo(63);
  // Going up from `low` by these three steps, none negative, reaches `high` without wrapping.
  return isNonNegative(powerOfTwo(63) - terms_.residue(start - low, 64) - length -
                       terms_.residue(high - start - length, 64));
}

bool Prover::proveByCases(const Polynomial &goal, int &casesLeft) {
  if (intervalOf(goal).least >= 0 || isImpossible_ || is_contained(facts_, goal))
    return true;
  const Polynomial resolved = resolve(goal);
  if (prove(resolved) || isImpossible_)
    return true;
  if (cases_.size() >= kMostNestedCases)
    return false;
  SmallVector<AtomId> choices;
  findChoices(resolved, choices);
  // The last choice that was made is the likeliest to matter.
  sort(choices, [&](AtomId left, AtomId right) { return terms_.precedes(right, left); });
  for (const AtomId id : choices) {
    const auto [known, isNew] = provers_.try_emplace(id);
    if (isNew)
      for (Case &each : casesOf(id))
        known->second.emplace_back(new Prover(*this, std::move(each)));
    if (!known->second.empty())
      return all_of(known->second, [&](const auto &inner) {
        return --casesLeft >= 0 && inner->proveByCases(inner->assume(goal), casesLeft);
      });
  }
  return false;
}

/// Collects the values that `form` depends on, through the limits of loops too.
void Prover::findChoices(const Polynomial &form, SmallVectorImpl<AtomId> &choices) {
  for (const AtomId id : terms_.leavesOf(form)) {
    if (is_contained(choices, id))
      continue;
    choices.push_back(id);
    if (terms_[id].loop)
      for (const Polynomial &fact : factsAbout(id))
        findChoices(fact, choices);
  }
}

bool Prover::prove(const Polynomial &goal) {
  const SaveAndRestore fresh(steps_, 0);
  return prove(goal, 0);
}

bool Prover::prove(Polynomial goal, unsigned depth) {
  if (!goal.isValid())
    return false;
  if (goal.isConstant())
    return goal.constant() >= 0;
  goal = goal.dividedBy(goal.commonFactor());
  const auto [least, most] = intervalOf(goal);
  if (least >= 0 || most < 0 || depth > kDeepestProof || ++steps_ > kMostSteps)
    return least >= 0;
  Interval &undecided =
      undecided_.try_emplace(goal.withoutConstant(), -kInfinity, kInfinity).first->second;
  const Integer constant = goal.constant();
  if (constant < undecided.least || constant > undecided.most)
    return constant > undecided.most;
  // Until it is proved, a goal counts as refuted, so that it cannot be used to prove itself.
  const Integer before = std::exchange(undecided.least, constant + 1);
  if (!eliminate(goal, depth))
    return false;
  undecided = {before, constant - 1};
  return true;
}

bool Prover::eliminate(Polynomial goal, unsigned depth) {
  const auto atoms = goal.atoms();
  // A multiple of 2^n that is above -2^n is not negative.
  for (const AtomId each : atoms)
    if (const unsigned bits = terms_[each].bits; bits != 0 && bits < 16)
      if (const Polynomial excess = terms_.reduce(goal, bits); excess.isConstant())
        goal = goal + (powerOfTwo(bits) - 1 - modulo(excess.constant(), powerOfTwo(bits)));

  const AtomId last =
      *max_element(atoms, [&](AtomId left, AtomId right) { return terms_.precedes(left, right); });
  const Polynomial slope = goal.coefficientOf(last);
  const Interval slopes = intervalOf(slope);
  const Integer sign = slopes.least >= 0 ? 1 : -1;
  return (slopes.least >= 0 || slopes.most <= 0) &&
         any_of(factsAbout(last), [&](const Polynomial &fact) {
           // If `fact >= 0` and `scale * (goal + 1) > |slope| * fact`, then `goal >= 0`.
           const Polynomial scale = fact.coefficientOf(last) * sign;
           return scale.isConstant() && scale.constant() > 0 &&
                  prove(scale * (goal + 1) - 1 - slope * sign * fact, depth + 1);
         });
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
    if (is_contained({Instruction::And, Instruction::LShr, Instruction::UDiv, Instruction::URem},
                     opcode))
      add(terms_.unsignedOf(operation->getOperand(0)) - self);
    if (opcode == Instruction::And)
      add(terms_.unsignedOf(operation->getOperand(1)) - self);
    if (opcode == Instruction::URem) // A division by zero does not complete.
      add(terms_.unsignedOf(operation->getOperand(1)) - 1 - self);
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
