// The rules for calls: whom a function may call, and with what.
#pragma once

#include "verifier/accesses.h"

namespace cheri::verifier {

class Calls {
public:
  Calls(Program &program, Coverage &coverage, TagOrigins &origins, Accesses &accesses)
      : program_(program), coverage_(coverage), terms_(coverage.terms), origins_(origins),
        accesses_(accesses) {}

  /// Why `call` is not allowed. Empty if it is.
  llvm::StringRef objectionTo(llvm::CallInst &call);

private:
  bool allowsBuiltin(llvm::CallInst &call);
  bool allowsHelper(llvm::CallInst &call, size_t member);
  /// A function like every one that `target` may be. Null if it may be anything else.
  llvm::Function *calleeOf(Place place, llvm::Value *target, unsigned depth);
  llvm::Function *entryOfTable(llvm::LoadInst &load);
  bool isTable(llvm::Value *value);

  Program &program_;
  Coverage &coverage_;
  Terms &terms_;
  TagOrigins &origins_;
  Accesses &accesses_;
};

} // namespace cheri::verifier
