// The rules for reading and writing each kind of memory.
#pragma once

#include "verifier/tag_origins.h"

namespace cheri::verifier {

class Accesses {
public:
  Accesses(const Program &program, Coverage &coverage, TagOrigins &origins)
      : program_(program), coverage_(coverage), terms_(coverage.terms), origins_(origins) {}

  /// Whether a load, a store, an atomic operation or a block operation keeps to the rules.
  bool allows(llvm::Instruction &access);

  /// Whether a call of `kShadowOf` or `kStoreTags` has the check that it claims.
  bool allowsShadowOf(llvm::CallInst &call);
  /// The same for one that stores `count` tags, which it then requires to be tags.
  bool allowsTagStore(llvm::CallInst &call, unsigned count);

  /// Whether the program may touch `length` bytes at `address`, both being 64-bit values.
  bool isCovered(Place place, llvm::Value *address, llvm::Value *length, bool isStore);

  /// Whether `form` lies in the sandbox stack, on the boundary of a local.
  bool isStackPointer(Place place, const Polynomial &form);

private:
  Range rangeOf(llvm::Value *pointer, llvm::Type *type);
  bool isCovered(Place place, const Range &range, bool isStore);
  bool isInShadow(Place place, const Range &range);
  bool isInFoundShadow(const Range &range);
  bool isShadowOf(Place place, const Polynomial &address, const Polynomial &mask,
                  const Range &offset);
  std::optional<Role> roleOfLoad(Place place, const Range &range);
  bool allowsStore(llvm::StoreInst &store);
  bool allowsContextStore(Place place, size_t member, llvm::Value *value);
  bool allowsDescriptorStore(Place place, const Coverage::Field &field, llvm::Value *value);

  const Program &program_;
  Coverage &coverage_;
  Terms &terms_;
  TagOrigins &origins_;
  /// The stores so far of the base of each local. Its ends mean nothing without one.
  std::map<Polynomial, llvm::SmallVector<llvm::Instruction *, 1>> bases_;
};

} // namespace cheri::verifier
