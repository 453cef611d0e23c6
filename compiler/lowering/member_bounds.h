// Lowers the marks of -fsubobject-bounds. An access that visibly goes through a member is compared
// with its length in line. Only a pointer that is still passed on after inlining is narrowed, by
// the runtime. All of this is untrusted: the object's own check follows in any case.
#pragma once

#include <llvm/IR/Module.h>

namespace cheri::compiler {

/// Removes the marks of the members that any of the merged objects gives to `container_of`.
void exemptContainedMembers(llvm::Module &module);

/// Checks the accesses that are visible so far, and removes the marks that have no other use.
/// Returns whether anything changed, which may include the control flow.
bool checkMemberAccesses(llvm::Function &function);

/// Turns the remaining marks, and the failures of the checks, into calls to the runtime.
void narrowMembers(llvm::Module &module);

} // namespace cheri::compiler
