// Proves inequalities at one place in a function, from the branches that lead there. It eliminates
// one atom after another, as Fourier and Motzkin do, and gives up after a fixed amount of work.
#pragma once

#include "verifier/terms.h"

#include <llvm/IR/ConstantRange.h>

namespace cheri::verifier {

class Prover {
public:
  /// Believes the branches that lead to `block`, but none from `horizon`, a position, onwards.
  Prover(Terms &terms, llvm::BasicBlock &block, unsigned horizon);

  bool isNonNegative(const Polynomial &goal);

  /// Whether `length` bytes at `start` lie from `low` up to `high`, given that `low` is below 2^63.
  /// The length is exact, the others are 64-bit addresses.
  bool isBetween(const Polynomial &low, const Polynomial &start, const Polynomial &length,
                 const Polynomial &high);

  /// Nearest first.
  [[nodiscard]] llvm::ArrayRef<const Comparison *> comparisons() const { return comparisons_; }

private:
  /// A polynomial without a constant, and the values that it may have modulo 2^bits.
  struct Anchor {
    Polynomial form;
    llvm::ConstantRange range;
    /// A range cannot hold a gap, so what it was cut down to may be cut further by these.
    llvm::SmallVector<llvm::ConstantRange, 0> bounds;
  };
  /// One of the ways in which an atom may have got its value.
  struct Case {
    Equalities equalities;
    Comparisons comparisons;
  };

  Prover(const Prover &parent, Case assumed);

  void believe(llvm::BasicBlock &block);
  void study(uint64_t signature);
  void study(const Comparison &comparison);
  void anchor(Polynomial form, llvm::ConstantRange range);

  Polynomial assume(const Polynomial &form);
  Interval intervalOf(const Polynomial &form);
  Polynomial resolve(const Polynomial &form);
  Polynomial resolveResidue(AtomId id);
  std::optional<Polynomial> unwrap(const Polynomial &form, unsigned bits);

  bool proveByCases(const Polynomial &goal, int &casesLeft);
  void findChoices(const Polynomial &form, llvm::SmallVectorImpl<AtomId> &choices);
  bool prove(const Polynomial &goal);
  bool prove(Polynomial goal, unsigned depth);
  bool eliminate(Polynomial goal, unsigned depth);
  llvm::ArrayRef<Polynomial> factsAbout(AtomId id);
  llvm::SmallVector<Polynomial, 0> limitsOf(AtomId iteration);
  llvm::SmallVector<Case, 0> casesOf(AtomId id);

  Terms &terms_;
  unsigned horizon_;
  int steps_ = 0;
  /// Whether the comparisons contradict each other, so that the place is never reached.
  bool isImpossible_ = false;
  /// What this prover assumes beyond its parent, and what all of them assume, in order.
  Case assumed_;
  llvm::SmallVector<const Case *, 2> cases_;
  llvm::SmallVector<const Comparison *> comparisons_;

  // Comparisons are studied when an atom in them first matters.
  llvm::SmallVector<std::pair<uint64_t, const Comparison *>> unstudied_;
  std::deque<Anchor> anchors_;
  /// None of these is negative.
  std::deque<Polynomial> facts_;
  llvm::DenseMap<AtomId, Interval> intervals_;
  llvm::DenseMap<AtomId, Polynomial> resolved_;
  std::map<AtomId, llvm::SmallVector<Polynomial, 0>> factsByAtom_;
  std::map<AtomId, llvm::SmallVector<std::unique_ptr<Prover>, 0>> provers_;
  /// For a polynomial without its constant, the constants between those refuted and those proved.
  std::map<Polynomial, Interval> undecided_;
};

} // namespace cheri::verifier
