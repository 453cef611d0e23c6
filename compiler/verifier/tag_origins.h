// A check is only as good as its tag. This traces each value that is used as a tag back to a
// place that a program cannot write to.
#pragma once

#include "verifier/coverage.h"

namespace cheri::verifier {

/// What a word is for. The program's own values are `Data`, and may be anything.
enum class Role : uint8_t { Data, Tag };

class TagOrigins {
public:
  TagOrigins(Coverage &coverage, const Program &program)
      : coverage_(coverage), terms_(coverage.terms), program_(program) {}

  /// Records that a load gives tags, or whom a call enters.
  void addTagLoad(llvm::LoadInst &load) { tagLoads_.insert(&load); }
  void setCallee(llvm::CallInst &call, llvm::Function &callee) { callees_[&call] = &callee; }

  /// Notes that a value must be a tag. Of a structure, that is asked of one field.
  void require(Place place, llvm::Value *value, unsigned field = 0);
  void require(Place place, const Polynomial &form, unsigned bits);

  /// Returns the instructions whose requirements fail, once all loads and calls are recorded.
  llvm::SmallVector<llvm::Instruction *> trace();

  /// Whether `form` is the tag of a local of a frame that fits.
  bool isLocalTag(Place place, const Polynomial &form, unsigned bits);

private:
  struct Requirement {
    Place place;
    /// A vector or a structure, or null for the number `form`.
    llvm::Value *value;
    unsigned field;
    Polynomial form;
    unsigned bits;
  };

  bool meets(const Requirement &requirement);
  bool isNumbered(Place place, const Polynomial &offset, Integer count);
  bool comesFromSources(llvm::Value &value, unsigned field);
  bool isResult(llvm::CallInst &call, unsigned field);
  bool readsTableOfTags(llvm::LoadInst &load);

  Coverage &coverage_;
  Terms &terms_;
  const Program &program_;
  llvm::DenseSet<const llvm::Value *> tagLoads_;
  llvm::DenseMap<const llvm::Value *, llvm::Function *> callees_;
  std::deque<Requirement> pending_;
  llvm::DenseMap<std::pair<const llvm::Value *, unsigned>, bool> traced_;
};

} // namespace cheri::verifier
