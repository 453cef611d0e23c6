// What is sure about the bits of a value from how it is computed, whichever branches were taken.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/KnownBits.h>

namespace cheri::verifier {

class Bits {
public:
  /// Both take an integer, or a pointer, of which they know nothing.
  llvm::KnownBits of(const llvm::Value &value, unsigned depth = 0);
  llvm::ConstantRange rangeOf(const llvm::Value &value, unsigned depth = 0);

private:
  llvm::KnownBits compute(const llvm::Instruction &instruction, unsigned depth);
  llvm::KnownBits ofPhi(const llvm::PHINode &phi, unsigned depth);

  llvm::DenseMap<const llvm::Value *, llvm::KnownBits> known_;
};

} // namespace cheri::verifier
