#include "backend/pipeline.h"

#include "backend/closed_world.h"
#include "backend/optimiser.h"
#include "capabilities/instrument.h"
#include "frontend/frontend.h"
#include "hardening/concealment.h"
#include "hardening/instruction_sets.h"
#include "hardening/undefined_behaviour.h"
#include "lowering/lowering.h"
#include "lowering/member_bounds.h"
#include "support/ir.h"

#include <llvm/IR/Verifier.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Lowering calls these after the optimiser has run, so it must leave them as they are.
void keepUnwindingSupport(Module &module, bool keep) {
  for (const StringRef name : {kRaise, kRaised, kCatches})
    if (Function *function = module.getFunction(name); function && !function->isDeclaration())
      function->setLinkage(keep ? GlobalValue::ExternalLinkage : GlobalValue::InternalLinkage);
}

Error checkWellFormed(const Module &module, StringRef stage) {
  std::string complaint;
  if (raw_string_ostream stream(complaint); verifyModule(module, &stream))
    return createStringError("internal error: invalid IR after " + stage + ": " + complaint);
  return Error::success();
}

/// Everything here is untrusted: a mistake in it can miss a bug, but not let one out.
Error simplify(Module &module, TargetMachine &machine) {
  Optimiser optimiser(machine, Optimiser::Run::BeforeInstrumentation);
  lowerConstructors(module);
  if (Error error = closeWorld(module))
    return error;
  lowerSetJump(module);
  keepUnwindingSupport(module, true);
  optimiser.removeDeadGlobals(module);

  lowerVariadics(module);
  for (Function *function : definitions(module)) {
    lowerByValue(*function);
    lowerComputedGoto(*function);
    markExplicitCasts(*function);
    concealLocals(*function);
    stripPromises(*function, Stage::BeforeOptimisation);
    checkMemberAccesses(*function);
    defineBehaviour(*function);
  }
  concealGlobals(module);
  if (Error error = checkWellFormed(module, "lowering"))
    return error;

  optimiser.optimise(module);
  revealEverything(module);
  narrowMembers(module);
  lowerUnwinding(module);
  keepUnwindingSupport(module, false);
  optimiser.removeDeadGlobals(module);
  return Error::success();
}

/// Establishes all that the capability pass assumes, whatever the first optimiser did.
Error sanitise(Module &module) {
  normalise(module);
  for (Function *function : definitions(module))
    stripPromises(*function, Stage::BeforeInstrumentation);
  for (Function *function : definitions(module))
    defineBehaviour(*function);
  if (Error error = checkAllDefined(module))
    return error;
  Refusals refusals;
  checkAllowLists(module, refusals);
  for (Function *function : definitions(module))
    checkVectorArguments(*function, refusals);
  return refusals.take();
}

} // namespace

Error sandboxProgram(Module &module, TargetMachine &machine, const ClassOptions &options,
                     Locations &locations) {
  if (Error error = simplify(module, machine))
    return error;
  if (Error error = sanitise(module))
    return error;
  Optimiser optimiser(machine, Optimiser::Run::AfterInstrumentation);
  if (Error error =
          instrument(module, optimiser.analyses(), options.name, options.description, locations))
    return error;
  if (Error error = checkWellFormed(module, "instrumentation"))
    return error;
  optimiser.optimise(module);
  return Error::success();
}

} // namespace cheri::compiler
