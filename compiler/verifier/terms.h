// Reads the arithmetic of one function as polynomials. It takes the machine's view: numbers wrap.
#pragma once

#include "verifier/bits.h"
#include "verifier/polynomial.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include <deque>
#include <map>

namespace cheri::verifier {

/// A natural number. It has the value that it was given most recently in the run.
struct Atom {
  enum class Kind : uint8_t {
    Value,     ///< The bits of `value`, unsigned.
    Residue,   ///< `operand` modulo 2^`bits`.
    Quotient,  ///< The floor of `operand / divisor`.
    Iteration, ///< How often `loop` has gone round since it was entered.
  };
  Kind kind;
  Interval interval;
  /// That of the last instruction that it depends on.
  unsigned position = 0;
  /// A bit for each value and iteration that it depends on; several may share one.
  uint64_t signature = 0;
  /// So many low bits are zero.
  unsigned alignment = 0;
  llvm::Value *value = nullptr;
  const llvm::Loop *loop = nullptr;
  /// Zero for the other kinds.
  Polynomial operand = 0;
  unsigned bits = 0;
  Integer divisor = 1;
};

/// A comparison of two numbers of `bits` bits, each congruent to its polynomial.
struct Comparison {
  llvm::CmpInst::Predicate predicate;
  Polynomial left;
  Polynomial right;
  unsigned bits;
};
using Comparisons = llvm::SmallVector<Comparison, 0>;

/// Atoms, each with a polynomial that equals it.
using Equalities = llvm::SmallVector<std::pair<AtomId, Polynomial>, 0>;

class Terms {
public:
  explicit Terms(llvm::Function &function);

  const llvm::DataLayout &layout;
  llvm::DominatorTree dominators;
  const llvm::LoopInfo loops;

  /// Congruent to `value`, an integer or a pointer, modulo its width.
  Polynomial of(llvm::Value *value);
  /// Equal to `value`, unsigned.
  Polynomial unsignedOf(llvm::Value *value) { return residue(of(value), widthOf(*value)); }
  /// The value whose bits `form` is, or null.
  [[nodiscard]] llvm::Value *valueOf(const Polynomial &form) const {
    return form.asAtom() ? (*this)[form.asAtom()].value : nullptr;
  }

  /// Declare, before anything is read, that a load gives a multiple of 2^`alignment`, or always the
  /// same as `first`.
  void declareAligned(llvm::LoadInst &load, unsigned alignment);
  void declareFixed(llvm::LoadInst &load, llvm::LoadInst &first);
  /// Then this reads the phis of loops, outermost first, so that each has one form throughout.
  void readLoops();

  /// A normal form that is congruent to `form` modulo 2^`bits`.
  [[nodiscard]] Polynomial reduce(const Polynomial &form, unsigned bits) const;
  Polynomial residue(const Polynomial &form, unsigned bits);
  /// The dividend must not be negative.
  Polynomial quotient(const Polynomial &dividend, Integer divisor);
  Polynomial substitute(const Polynomial &form, const Equalities &equalities);

  /// The comparisons that hold when `condition` has this outcome.
  Comparisons implied(llvm::Value *condition, bool outcome);
  /// Those that hold on an edge, and on the only edge by which control first enters a block.
  Comparisons onEdge(llvm::BasicBlock &from, llvm::BasicBlock &to);
  const Comparisons &onEntry(llvm::BasicBlock &block);
  /// What the phis of `to` become on an edge, in terms of the values before it.
  Equalities phisOnEdge(llvm::BasicBlock &from, llvm::BasicBlock &to);

  [[nodiscard]] const Atom &operator[](AtomId id) const { return atoms_[id - 1]; }
  /// Instructions are numbered from 1, each after all that dominate it.
  [[nodiscard]] unsigned positionOf(const llvm::Value *value) const {
    return positions_.lookup(value);
  }
  [[nodiscard]] unsigned positionOf(const Polynomial &form) const;
  [[nodiscard]] Interval intervalOf(const Polynomial &form) const {
    return form.interval([&](AtomId id) { return (*this)[id].interval; });
  }
  /// Orders atoms so that each comes after those that it is made from.
  [[nodiscard]] bool precedes(AtomId left, AtomId right) const {
    return std::pair((*this)[left].position, left) < std::pair((*this)[right].position, right);
  }
  /// The values and iterations that `form` is made from.
  [[nodiscard]] llvm::SmallVector<AtomId, 8> leavesOf(const Polynomial &form) const;
  [[nodiscard]] uint64_t signatureOf(const Polynomial &form) const;
  [[nodiscard]] static unsigned widthOf(const llvm::Value &value);
  /// Whether `value` is an integer or a pointer that has a form.
  [[nodiscard]] static bool isNumber(const llvm::Value &value);

private:
  AtomId add(Atom atom);
  AtomId derive(Atom atom);
  Polynomial atomOf(llvm::Value *value);
  Polynomial signedOf(llvm::Value *value);
  std::optional<Polynomial> read(llvm::Value *value);
  std::optional<Polynomial> readBitwise(unsigned opcode, llvm::Value *left, llvm::Value *right);
  std::optional<Polynomial> readPhi(llvm::PHINode &phi);

  Bits bits_;
  std::deque<Atom> atoms_;
  llvm::DenseMap<const llvm::Value *, unsigned> positions_;
  llvm::DenseMap<const llvm::Value *, Polynomial> forms_;
  llvm::DenseMap<const llvm::Value *, AtomId> values_;
  llvm::DenseMap<const llvm::Loop *, AtomId> iterations_;
  std::map<std::tuple<unsigned, Integer, Polynomial>, AtomId> derived_;
  std::map<const llvm::BasicBlock *, Comparisons> entries_;
  /// The values that have been read, in order, and how many reads are under way.
  llvm::SmallVector<const llvm::Value *, 0> history_;
  unsigned depth_ = 0;
};

} // namespace cheri::verifier
