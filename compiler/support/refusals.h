// Collects the reasons why a module cannot be sandboxed, each with its source line.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Instruction.h>
#include <llvm/Support/Error.h>

namespace cheri::compiler {

class Refusals {
public:
  /// `what` names the construct and `remedy` says what to do instead.
  void add(const llvm::Instruction &where, const llvm::Twine &what, const llvm::Twine &remedy);
  void add(const llvm::GlobalValue &where, const llvm::Twine &what, const llvm::Twine &remedy);
  void add(const llvm::Twine &where, const llvm::Twine &what, const llvm::Twine &remedy);

  /// Success if nothing was refused.
  llvm::Error take();

private:
  llvm::StringSet<> seen_;
  llvm::Error errors_ = llvm::Error::success();
};

/// An error whose text already starts with a source position.
class Refusal : public llvm::ErrorInfo<Refusal, llvm::StringError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name.
  explicit Refusal(const llvm::Twine &text) : ErrorInfo(text, llvm::inconvertibleErrorCode()) {}
};

/// `text` with control characters escaped, fit for a message.
std::string printable(llvm::StringRef text);

} // namespace cheri::compiler
