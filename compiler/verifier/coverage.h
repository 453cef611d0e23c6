// Finds the checks in one function, and tells which memory they have shown to be the sandbox's.
#pragma once

#include "verifier/program.h"
#include "verifier/prover.h"
#include "verifier/verifier.h"

namespace cheri::verifier {

/// Just before an instruction. What the function did from `horizon` on may be a misprediction.
struct Place {
  llvm::Instruction *instruction;
  unsigned horizon;
};

/// `length` bytes at `start`. The address is modulo 2^64 and the length is exact.
struct Range {
  Polynomial start;
  Polynomial length;
};

class Coverage {
public:
  Coverage(llvm::Function &function, const Program &program, Execution execution);

  Terms terms;

  [[nodiscard]] Place placeOf(llvm::Instruction &instruction) const;
  Prover &proverAt(Place place);

  /// What every load of a member of the context gives, for those that do not change in a call.
  [[nodiscard]] AtomId member(size_t offset) const { return members_.lookup(offset); }
  /// The member whose load `form` is.
  [[nodiscard]] std::optional<size_t> memberIn(const Polynomial &form) const;

  struct Field {
    Polynomial tag;
    size_t member;
  };
  /// Splits an address that is counted from the descriptor table.
  std::optional<Field> fieldAt(const Polynomial &address);

  /// Whether a check, or what is known of locals and globals, covers `range`. With a `margin`, it
  /// may stick out by that much at either end.
  bool covers(Place place, const Range &range, bool isStore, Integer margin = 0);
  /// Whether the capability of `tag` has been found to allow something within `margin` of
  /// `address`.
  bool isNear(Place place, const Polynomial &address, const Polynomial &tag, Integer margin);
  bool isInStack(Place place, const Range &range, Integer margin = 0);
  /// The lowest address of each frame that has been found to fit at `place`.
  llvm::SmallVector<Polynomial> framesAt(Place place);
  [[nodiscard]] bool nativeStackFits(const llvm::Instruction &call) const;

  using Claim = llvm::function_ref<bool(Place, llvm::ArrayRef<Polynomial>)>;
  /// Asks `holds` for each value of the last phi or select in `forms`, where that value arrives.
  /// The forms that it passes are modulo 2^64.
  bool holdsOnEveryPath(Place place, llvm::ArrayRef<Polynomial> forms, Claim holds);

private:
  /// `address` is not below the base, or not above an end, of the descriptor of `tag`.
  struct Limit {
    Field field;
    Polynomial address;
    /// The check, or the load of the descriptor.
    llvm::Instruction *source;
    /// Whether `address` is one that the check replaces when it is mispredicted.
    bool isMasked = false;
    /// For a check, from where it holds, and the last one like it that dominates there.
    llvm::Instruction *place = nullptr;
    const Limit *previous = nullptr;
  };
  /// Memory of the sandbox's. `low` is below 2^63.
  struct Area {
    Polynomial low;
    Polynomial high;
  };
  /// Names a stretch of the run that does not call out, by the call or the merge that begins it.
  using Epoch = const llvm::Value *;

  void readContext(llvm::Function &function);
  void numberEpochs(llvm::Function &function);
  void readCheck(llvm::CallInst &check);
  void readStackTest(llvm::Instruction &value);

  const Limit *lastLimit(llvm::Instruction &instruction, const Polynomial &address, size_t member);
  /// With a `tag`, these two go only by the capability that it names.
  bool isChecked(Place place, const Range &range, bool isStore, Integer margin,
                 const Polynomial *tag = nullptr);
  llvm::SmallVector<Area> comparedAreas(Place place, bool isStore, const Polynomial *tag = nullptr);
  bool isInOneOf(llvm::ArrayRef<Area> areas, Place place, const Range &range, Integer margin);
  Polynomial originOf(Polynomial form);
  [[nodiscard]] Integer staticSize(AtomId id, bool isStore) const;
  llvm::SmallVector<Area> stackAreas(Place place);
  llvm::SmallVector<Limit, 0> comparedLimits(Place place);

  const Program &program_;
  Execution execution_;
  Polynomial table_;
  llvm::DenseMap<size_t, AtomId> members_;
  struct Moment {
    Epoch epoch;
    /// The position of the last barrier that dominates.
    unsigned barrier;
  };
  llvm::DenseMap<const llvm::Instruction *, Moment> moments_;
  std::deque<Limit> limits_;
  /// By epoch, address without its constant, and member; each list in the dominator tree's order.
  std::map<std::tuple<Epoch, Polynomial, size_t>, llvm::SmallVector<const Limit *, 1>> checks_;
  llvm::SmallVector<std::pair<llvm::BasicBlock *, Polynomial>, 0> frames_;
  llvm::SmallVector<llvm::BasicBlock *> nativeFrames_;
  std::map<std::pair<llvm::BasicBlock *, unsigned>, Prover> provers_;
  unsigned depth_ = 0;
};

} // namespace cheri::verifier
