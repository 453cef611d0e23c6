// Divides a large program into parts, each of which can be optimised, verified and generated alone.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <vector>

namespace cheri::compiler {

using FunctionSet = llvm::DenseSet<const llvm::Function *>;

/// All that the verifier and `cacheBounds` learn from the body of another function.
struct Effects {
  explicit Effects(llvm::Module &module);

  /// The functions that may call the host, and those that may wait for another thread, themselves
  /// or through others.
  FunctionSet callOut;
  FunctionSet await;
};

/// It depends only on the module, so that every machine makes the same file.
size_t countParts(llvm::Module &module);

class Division {
public:
  Division(llvm::Module &module, size_t count);

  /// At most `count`, and zero if that was below two.
  [[nodiscard]] size_t size() const { return parts_.size(); }

private:
  friend class Part;

  llvm::Module &module_;
  std::vector<FunctionSet> parts_;
  std::optional<Effects> effects_;
};

/// Cuts the divided module down to one part, for good, so each needs a process of its own. Every
/// function of another part becomes a stand-in, which has only its type, attributes and `Effects`.
class Part {
public:
  Part(const Division &division, size_t index);

  [[nodiscard]] bool owns(const llvm::Function &function) const {
    return !standIns_.contains(&function);
  }

  /// Whether no function has gained an effect that its stand-ins in the other parts lack. If one
  /// has, those parts were verified on a false premise.
  [[nodiscard]] bool matchesItsStandIns() const;

  /// Leaves only what this part's object defines. The first has all the data that they share.
  void separate();

private:
  void shareNames();
  void replaceOthers(const FunctionSet &own);
  void writeStandIn(llvm::Function &standIn, const llvm::Function &original);

  llvm::Module &module_;
  const Effects &assumed_;
  bool isFirst_;
  FunctionSet standIns_;
  /// What all parts know by name. The optimiser may add tables, which stay private to a part.
  std::vector<llvm::GlobalValue *> shared_;
};

} // namespace cheri::compiler
