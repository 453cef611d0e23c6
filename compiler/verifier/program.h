// What the verifier knows of a whole program. It reads the tables that the runtime will read.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace cheri::verifier {

/// The offset of `pointer` in the `abi::Context` of the function that it is used in.
std::optional<size_t> contextMember(const llvm::Value &pointer, const llvm::Function &function);
/// Likewise for what `value` loads, if it is a load.
std::optional<size_t> loadedMember(const llvm::Value &value);
bool isService(size_t member);

/// Whether the host calls `function`, as an `abi::Invoker`. All others take the descriptor table.
bool isInvoker(const llvm::Function &function);

/// How many of the last parameters or results of `function` are tags.
unsigned countOf(const llvm::Function &function, llvm::StringRef attribute);

/// Whether a call that suits one of these suits the other, tags included.
bool isAlike(const llvm::Function &left, const llvm::Function &right);
bool isAlike(const llvm::Type *left, const llvm::Type *right);

class Program {
public:
  explicit Program(llvm::Module &module);

  /// The 64-bit member of the `abi::Class` at this offset.
  [[nodiscard]] uint64_t number(size_t member) const;

  /// A function that the class's table lists with `invoker`, if all that it lists are alike.
  [[nodiscard]] llvm::Function *invokedBy(const llvm::Function &invoker) const {
    return invoked_.lookup(&invoker);
  }

  /// Whether `instruction` may call the host, which then is free to take delegated memory back.
  [[nodiscard]] bool callsOut(const llvm::Instruction &instruction) const;
  /// This is all that is known of another function's body. The stand-ins of backend/division.h
  /// depend on that.
  [[nodiscard]] bool callsOut(const llvm::Function &function) const {
    return callers_.contains(&function);
  }

  /// Where the run of alike functions that starts at `index` ends, in a constant array.
  unsigned endOfRun(const llvm::Constant &array, unsigned index);

private:
  [[nodiscard]] llvm::Constant *read(llvm::Type *type, size_t member) const;

  llvm::Module &module_;
  llvm::DenseMap<const llvm::Function *, llvm::Function *> invoked_;
  llvm::DenseSet<const llvm::Function *> callers_;
  llvm::DenseMap<std::pair<const llvm::Constant *, unsigned>, unsigned> runs_;
};

} // namespace cheri::verifier
