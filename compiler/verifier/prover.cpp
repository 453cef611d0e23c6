// The search for a proof.
#include "verifier/prover.h"

#include <llvm/Support/SaveAndRestore.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

// These bound the work for one goal. Reaching one loses a proof; it never makes a wrong one.
constexpr int kMostSteps = 40;
constexpr unsigned kDeepestProof = 7;
constexpr size_t kMostNestedCases = 3;
constexpr int kMostCasesInAll = 40;

} // namespace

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
  // NOLINTNEXTLINE(modernize-loop-convert): resolving may add anchors.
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
  // The common cases need no search: a constant offset, and one that a branch has just bounded.
  if (const Polynomial below = start - low, above = high - start - length;
      below.isConstant() && above.isConstant() && length.isConstant())
    return below.constant() >= 0 && above.constant() >= 0 &&
           (high - low).constant() <= powerOfTwo(63);
  if (const Polynomial room = high - low - length; room.isConstant() && length.isConstant()) {
    const Polynomial offset = terms_.reduce(start - low, 64);
    study(terms_.signatureOf(offset));
    for (const Anchor &each : anchors_)
      if (each.range.getBitWidth() == 64 && each.form == offset.withoutConstant() &&
          (high - low).constant() <= powerOfTwo(63) &&
          each.range.subtract(APInt(64, static_cast<uint64_t>(-offset.constant())))
                  .getUnsignedMax()
                  .getZExtValue() <= room.constant())
        return true;
  }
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
        --casesLeft;
        return casesLeft >= 0 && inner->proveByCases(inner->assume(goal), casesLeft);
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

} // namespace cheri::verifier
