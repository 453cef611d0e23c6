// The atoms of `Terms`, and arithmetic on them.
#include "verifier/terms.h"

#include <llvm/ADT/PostOrderIterator.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

/// The congruent number that is nearest to zero.
Integer balance(Integer value, unsigned bits) {
  return modulo(value + powerOfTwo(bits - 1), powerOfTwo(bits)) - powerOfTwo(bits - 1);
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

bool Terms::isNumber(const Value &value) {
  return value.getType()->isIntOrPtrTy() && widthOf(value) <= 64;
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
  if (const AtomId known = values_.lookup(value))
    return Polynomial::of(known);
  Atom atom{.kind = Atom::Kind::Value,
            .interval = {0, powerOfTwo(std::min(widthOf(*value), 64U)) - 1},
            .position = positionOf(value),
            .value = value};
  if (isNumber(*value)) {
    const ConstantRange range = bits_.rangeOf(*value);
    if (!range.isEmptySet())
      atom.interval = {range.getUnsignedMin().getZExtValue(),
                       range.getUnsignedMax().getZExtValue()};
    atom.alignment = bits_.of(*value).countMinTrailingZeros();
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

} // namespace cheri::verifier
