// What is known at compile time about locals and globals.
#pragma once

#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <optional>

namespace cheri::compiler {

/// The size of a global, or of a local that has a fixed place in its frame.
inline std::optional<uint64_t> objectSize(const llvm::Value &object) {
  if (const auto *global = llvm::dyn_cast<llvm::GlobalVariable>(&object);
      global && global->hasInitializer())
    return global->getDataLayout().getTypeAllocSize(global->getValueType());
  if (const auto *local = llvm::dyn_cast<llvm::AllocaInst>(&object);
      local && local->isStaticAlloca())
    return local->getAllocationSize(local->getDataLayout());
  return std::nullopt;
}

inline bool fits(int64_t offset, uint64_t size, uint64_t objectSize) {
  return offset >= 0 && size <= objectSize && static_cast<uint64_t>(offset) <= objectSize - size;
}

/// A pointer, as another plus a constant.
struct Displaced {
  llvm::Value *base;
  int64_t offset;

  Displaced(llvm::Value *pointer, const llvm::DataLayout &layout) : base(pointer), offset(0) {
    while (auto *step = llvm::dyn_cast<llvm::GEPOperator>(base)) {
      llvm::APInt total(64, offset, /*isSigned=*/true);
      if (!step->accumulateConstantOffset(layout, total) || !total.isSignedIntN(30))
        break;
      base = step->getPointerOperand();
      offset = total.getSExtValue();
    }
  }
};

} // namespace cheri::compiler
