// The reads and writes of memory that need a capability.
#pragma once

#include "capabilities/provenance.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>

namespace llvm {
class Loop;
class ScalarEvolution;
} // namespace llvm

namespace cheri::compiler {

struct Access {
  /// The operand that holds the address.
  llvm::Use *address;
  /// Zero if only `length` tells it.
  uint32_t size;
  llvm::Value *length;
  bool isStore;

  [[nodiscard]] llvm::Value *pointer() const { return address->get(); }
  [[nodiscard]] llvm::Instruction *instruction() const {
    return llvm::cast<llvm::Instruction>(address->getUser());
  }
};

/// What `instruction` accesses, loads first.
llvm::SmallVector<Access, 2> accessesOf(llvm::Instruction &instruction);

/// Marks the calls of functions that never revoke, however deep they go, for `mayRevoke` to read.
void markHarmlessCalls(llvm::Module &module);

/// Whether `instruction` is an atomic operation or a fence by which this thread may learn what
/// another has done.
bool synchronises(const llvm::Instruction &instruction);

/// The same, or a volatile load, with which older code waits for another thread.
bool mayAwait(const llvm::Instruction &instruction);

/// Whether this thread must see changes to descriptors after `instruction`.
bool mayRevoke(const llvm::Instruction &instruction);

/// The address operands that need no check of their own.
using ProvenAccesses = llvm::DenseSet<const llvm::Use *>;

/// Whether `access` lies within a local or a global that allows it, however the program runs.
bool isStaticallyInBounds(const Access &access, const Provenance &provenance,
                          llvm::ScalarEvolution &evolution);

/// The uses of the address of `object` that may need its tag: all but proven accesses. An object
/// with none needs no descriptor.
llvm::SmallVector<const llvm::Use *> usesOfTag(const llvm::Value &object,
                                               const ProvenAccesses &proven);

/// Whether `loop` neither calls nor may revoke.
bool isTight(const llvm::Loop &loop);

} // namespace cheri::compiler
