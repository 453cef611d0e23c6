#include "support/refusals.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

std::string position(StringRef file, unsigned line) { return (file + ":" + Twine(line)).str(); }

/// The line that defines `global`, else one that uses it, else just its file.
std::string position(const GlobalValue &global) {
  if (const auto *function = dyn_cast<Function>(&global); function && function->getSubprogram())
    return position(function->getSubprogram()->getFilename(), function->getSubprogram()->getLine());
  if (const auto *variable = dyn_cast<GlobalVariable>(&global)) {
    SmallVector<DIGlobalVariableExpression *> descriptions;
    variable->getDebugInfo(descriptions);
    if (!descriptions.empty()) {
      const DIGlobalVariable *description = descriptions.front()->getVariable();
      return position(description->getFilename(), description->getLine());
    }
  }
  for (const User *user : global.users())
    if (const auto *use = dyn_cast<Instruction>(user); use && use->getDebugLoc())
      return position(use->getDebugLoc()->getFilename(), use->getDebugLoc().getLine());
  return global.getParent()->getSourceFileName();
}

} // namespace

char Refusal::ID = 0;

void Refusals::add(const Instruction &where, const Twine &what, const Twine &remedy) {
  const DILocation *location = where.getDebugLoc().get();
  if (!location || location->getLine() == 0) {
    add(*where.getFunction(), what, remedy);
    return;
  }
  add(position(location->getFilename(), location->getLine()) + ":" + Twine(location->getColumn()),
      what, remedy);
}

void Refusals::add(const GlobalValue &where, const Twine &what, const Twine &remedy) {
  add(position(where), what, remedy);
}

void Refusals::add(const Twine &where, const Twine &what, const Twine &remedy) {
  const std::string text =
      printable((where + ": error: " + what).str()) + "\n  note: " + remedy.str();
  if (seen_.insert(text).second)
    errors_ = joinErrors(std::move(errors_), make_error<Refusal>(text));
}

Error Refusals::take() { return std::move(errors_); }

std::string printable(StringRef text) {
  std::string result;
  for (const char c : text) {
    if (isASCII(c) && !isPrint(c))
      result += "\\x" + toHex(StringRef(&c, 1));
    else
      result += c;
  }
  return result;
}

} // namespace cheri::compiler
