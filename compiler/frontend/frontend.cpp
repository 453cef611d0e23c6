#include "frontend/frontend.h"

#include "support/ir.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

/// LLVM reasons about the clauses of personalities that it knows, in ways that are wrong once
/// `longjmp` unwinds too.
void replacePersonality(Function &function) {
  if (!function.hasPersonalityFn())
    return;
  auto *type = FunctionType::get(Type::getInt32Ty(function.getContext()), /*isVarArg=*/false);
  auto *previous = dyn_cast<Function>(function.getPersonalityFn());
  function.setPersonalityFn(
      cast<Constant>(function.getParent()->getOrInsertFunction(kPersonality, type).getCallee()));
  if (previous && previous->isDeclaration() && previous->use_empty())
    previous->eraseFromParent();
}

/// Hints and queries that have a correct answer which needs no code.
void dropHints(Function &function) {
  for (IntrinsicInst *call : all<IntrinsicInst>(function)) {
    switch (call->getIntrinsicID()) {
    case Intrinsic::annotation:
    case Intrinsic::ptr_annotation:
    case Intrinsic::launder_invariant_group:
    case Intrinsic::strip_invariant_group:
    case Intrinsic::threadlocal_address:
      replace(*call, call->getArgOperand(0));
      break;
    case Intrinsic::assume:
    case Intrinsic::clear_cache:
    case Intrinsic::var_annotation:
    case Intrinsic::experimental_noalias_scope_decl:
    case Intrinsic::invariant_start:
    case Intrinsic::invariant_end:
    case Intrinsic::fake_use:
    case Intrinsic::returnaddress:
      replace(*call,
              call->getType()->isVoidTy() ? nullptr : Constant::getNullValue(call->getType()));
      break;
    case Intrinsic::frameaddress:
      // Interpreters measure their depth with it, so it has to move with the sandbox stack.
      replace(*call,
              addLocal(function, Type::getInt8Ty(function.getContext()), Align(16), "frame"));
      break;
    default:
      break;
    }
  }
}

} // namespace

Error admit(Module &module) {
  lowerCoroutines(module);
  Refusals refusals;
  for (Function *function : definitions(module)) {
    replacePersonality(*function);
    markMembers(*function);
    dropHints(*function);
    lowerInlineAssembly(*function, refusals);
    lowerVectorAccesses(*function);
    lowerMathToCalls(*function);
  }
  if (Error error = refusals.take())
    return error;
  Refusals unlisted;
  checkAllowLists(module, unlisted);
  return unlisted.take();
}

} // namespace cheri::compiler
