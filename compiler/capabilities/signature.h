// The calling convention of sandboxed code: the descriptor table first, in a register that calls
// preserve, then the arguments, then their tags. A result comes back with its tags after it.
#pragma once

#include "capabilities/tag_flow.h"

#include <llvm/IR/IRBuilder.h>

namespace cheri::compiler {

class Signature {
public:
  /// With every tag that `type` allows, as for a call through a pointer.
  explicit Signature(llvm::FunctionType *type);
  /// With only the tags that are needed, for a function that is only called by name.
  Signature(llvm::Function &function, const TagFlow &flow);

  [[nodiscard]] llvm::ArrayRef<unsigned> taggedParameters() const { return parameters_; }
  [[nodiscard]] llvm::ArrayRef<unsigned> taggedResults() const { return results_; }

  /// A value with the tags of some of its fields.
  struct Result {
    llvm::Value *value;
    llvm::SmallVector<llvm::Value *, 2> tags;
  };

  [[nodiscard]] llvm::Function *declare(llvm::Module &module, const llvm::Twine &name) const;
  static llvm::Argument *parameter(llvm::Function &function, unsigned index) {
    return function.getArg(1 + index);
  }
  /// The zero tag if the parameter has none.
  [[nodiscard]] llvm::Value *parameterTag(llvm::Function &function, unsigned index) const;

  llvm::CallInst *call(llvm::IRBuilderBase &builder, llvm::Value *callee, llvm::Value *table,
                       llvm::ArrayRef<llvm::Value *> arguments,
                       llvm::ArrayRef<llvm::Value *> tags) const;
  /// Sets the `index`th tag of a call that was made before its tags were known.
  void setTag(llvm::CallInst &call, unsigned index, llvm::Value *tag) const;
  Result unpack(llvm::IRBuilderBase &builder, llvm::CallInst &call) const;
  void emitReturn(llvm::IRBuilderBase &builder, const Result &result) const;

private:
  [[nodiscard]] llvm::FunctionType *loweredType() const;

  llvm::FunctionType *plain_;
  llvm::SmallVector<unsigned, 4> parameters_;
  llvm::SmallVector<unsigned, 2> results_;
};

} // namespace cheri::compiler
