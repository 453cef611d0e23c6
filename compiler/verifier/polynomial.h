// Polynomials with integer coefficients, over numbered atoms.
#pragma once

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>

namespace cheri::verifier {

using Integer = __int128;
/// Numbers start at 1.
using AtomId = uint32_t;

constexpr Integer powerOfTwo(unsigned exponent) { return Integer{1} << exponent; }
constexpr Integer magnitude(Integer value) { return value < 0 ? -value : value; }
constexpr Integer modulo(Integer value, Integer by) {
  return (by & (by - 1)) == 0 ? value & (by - 1) : (value % by + by) % by;
}
constexpr Integer floorDivide(Integer value, Integer by) {
  return (value - modulo(value, by)) / by;
}

/// Numbers from this magnitude up stand for "too large to tell".
inline constexpr Integer kInfinity = powerOfTwo(124);

constexpr Integer saturate(Integer value) { return std::clamp(value, -kInfinity, kInfinity); }
constexpr Integer multiply(Integer left, Integer right) {
  Integer product = 0;
  if (left == static_cast<int32_t>(left) && right == static_cast<int64_t>(right))
    return left * right;
  if (__builtin_mul_overflow(left, right, &product))
    return (left < 0) == (right < 0) ? kInfinity : -kInfinity;
  return saturate(product);
}

struct Interval {
  Integer least;
  Integer most;
};

class Polynomial {
public:
  /// The factors, largest first, then zeroes.
  using Monomial = std::array<AtomId, 3>;
  using Term = std::pair<Monomial, Integer>;

  Polynomial(Integer constant = 0)
      : constant_(saturate(constant)), valid_(magnitude(constant) < kInfinity) {}
  static Polynomial of(AtomId atom) { return Polynomial().add({atom}, 1); }

  /// False once a coefficient or the degree has grown too large. Nothing follows from such a one.
  [[nodiscard]] bool isValid() const { return valid_; }
  /// Without the constant.
  [[nodiscard]] llvm::ArrayRef<Term> terms() const { return terms_; }
  [[nodiscard]] Integer constant() const { return constant_; }
  [[nodiscard]] bool isConstant() const { return valid_ && terms_.empty(); }
  [[nodiscard]] bool isZero() const { return isConstant() && constant_ == 0; }
  [[nodiscard]] Polynomial withoutConstant() const { return *this - constant_; }

  /// The atom that this is, or zero.
  [[nodiscard]] AtomId asAtom() const {
    const bool isAtom = valid_ && constant_ == 0 && terms_.size() == 1 && terms_[0].second == 1 &&
                        terms_[0].first[1] == 0;
    return isAtom ? terms_[0].first[0] : 0;
  }

  [[nodiscard]] llvm::SmallVector<AtomId, 8> atoms() const {
    llvm::SmallVector<AtomId, 8> found;
    for (const Term &term : terms_)
      for (const AtomId atom : term.first)
        if (atom && !llvm::is_contained(found, atom))
          found.push_back(atom);
    return found;
  }

  /// The `c` for which this is `c * atom` plus terms without that atom. Invalid if there is none.
  [[nodiscard]] Polynomial coefficientOf(AtomId atom) const {
    Polynomial result;
    for (auto [monomial, coefficient] : terms_) {
      const auto power = llvm::count(monomial, atom);
      result.valid_ &= power <= 1;
      std::fill(std::remove(monomial.begin(), monomial.end(), atom), monomial.end(), 0);
      if (power != 0)
        result.add(monomial, coefficient);
    }
    return result;
  }

  /// Puts `replacement(atom)` for each atom.
  template <typename Replacement> [[nodiscard]] Polynomial map(Replacement replacement) const {
    Polynomial result = constant_;
    result.valid_ = valid_;
    for (const auto &[monomial, coefficient] : terms_) {
      Polynomial product = replacement(monomial[0]);
      for (const AtomId atom : llvm::drop_begin(monomial))
        if (atom)
          product = product * replacement(atom);
      result.addMultiple(product, coefficient);
    }
    return result;
  }

  /// `of(atom)` must be an interval of natural numbers.
  template <typename IntervalOf> [[nodiscard]] Interval interval(IntervalOf of) const {
    Interval total{constant_, constant_};
    for (const auto &[monomial, coefficient] : terms_) {
      Interval product{coefficient, coefficient};
      for (const AtomId atom : monomial) {
        if (!atom)
          break;
        const Interval factor = of(atom);
        product = {multiply(product.least, factor.least), multiply(product.most, factor.most)};
      }
      const auto [least, most] = std::minmax(product.least, product.most);
      const auto isFinite = [](Integer value) { return magnitude(value) < kInfinity; };
      total.least = isFinite(total.least) && isFinite(least) ? total.least + least : -kInfinity;
      total.most = isFinite(total.most) && isFinite(most) ? total.most + most : kInfinity;
    }
    return valid_ ? total : Interval{-kInfinity, kInfinity};
  }

  Polynomial &add(Monomial monomial, Integer coefficient) {
    auto *place = llvm::partition_point(terms_, [&](const Term &t) { return t.first < monomial; });
    const bool isNew = monomial[0] && (place == terms_.end() || place->first != monomial);
    if (isNew)
      place = terms_.insert(place, {monomial, 0});
    Integer &sum = monomial[0] ? place->second : constant_;
    valid_ &= magnitude(coefficient) < kInfinity && magnitude(sum + coefficient) < kInfinity;
    sum = saturate(sum + coefficient);
    if (monomial[0] && sum == 0)
      terms_.erase(place);
    return *this;
  }

  Polynomial &addMultiple(const Polynomial &other, Integer factor) {
    valid_ &= other.valid_;
    for (const auto &[monomial, coefficient] : other.terms_)
      add(monomial, multiply(factor, coefficient));
    return add({}, multiply(factor, other.constant_));
  }

  friend Polynomial operator+(Polynomial left, const Polynomial &right) {
    left.addMultiple(right, 1);
    return left;
  }

  friend Polynomial operator*(const Polynomial &left, const Polynomial &right) {
    Polynomial product = multiply(left.constant_, right.constant_);
    product.valid_ &= left.valid_ && right.valid_;
    for (const auto &[monomial, coefficient] : right.terms_)
      product.add(monomial, multiply(coefficient, left.constant_));
    for (const auto &[monomial, coefficient] : left.terms_) {
      product.add(monomial, multiply(coefficient, right.constant_));
      for (const auto &[other, otherCoefficient] : right.terms_) {
        std::array<AtomId, 6> all{};
        std::ranges::merge(monomial, other, all.begin(), std::greater());
        product.valid_ &= all[3] == 0;
        product.add({all[0], all[1], all[2]}, multiply(coefficient, otherCoefficient));
      }
    }
    return product;
  }

  friend Polynomial operator-(Polynomial left, const Polynomial &right) {
    left.addMultiple(right, -1);
    return left;
  }
  friend bool operator==(const Polynomial &left, const Polynomial &right) {
    return left.valid_ && right.valid_ && left.constant_ == right.constant_ &&
           left.terms_ == right.terms_;
  }
  friend bool operator<(const Polynomial &left, const Polynomial &right) {
    return std::tie(left.valid_, left.constant_, left.terms_) <
           std::tie(right.valid_, right.constant_, right.terms_);
  }

  /// The greatest common divisor of the coefficients, the constant aside. Zero if there are none.
  [[nodiscard]] Integer commonFactor() const {
    Integer factor = 0;
    for (const Term &term : terms_)
      for (Integer rest = magnitude(term.second); rest != 0 && factor != 1;)
        factor = std::exchange(rest, factor % rest);
    return factor;
  }

  /// The floor of the quotient, for a positive divisor of `commonFactor`.
  [[nodiscard]] Polynomial dividedBy(Integer divisor) const {
    Polynomial quotient = *this;
    if (divisor == 1)
      return quotient;
    quotient.constant_ = floorDivide(constant_, divisor);
    for (Term &term : quotient.terms_)
      term.second /= divisor;
    return quotient;
  }

private:
  llvm::SmallVector<Term, 2> terms_;
  Integer constant_ = 0;
  bool valid_ = true;
};

} // namespace cheri::verifier
