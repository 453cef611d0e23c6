#include "backend/pipeline.h"

#include "backend/closed_world.h"
#include "backend/division.h"
#include "backend/optimiser.h"
#include "backend/verification.h"
#include "frontend/frontend.h"
#include "hardening/concealment.h"
#include "hardening/instruction_sets.h"
#include "hardening/undefined_behaviour.h"
#include "lowering/in_place_arrays.h"
#include "lowering/jni_calls.h"
#include "lowering/lowering.h"
#include "lowering/member_bounds.h"
#include "support/caution.h"
#include "support/ir.h"
#include "verifier/vocabulary.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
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
  for (Function *function : definitions(module))
    foldTablesOfLabels(*function);
  narrowMembers(module);
  markInPlaceArrays(module);
  callJniDirectly(module);
  lowerUnwinding(module);
  keepUnwindingSupport(module, false);
  optimiser.removeDeadGlobals(module);
  callOutWhileWaiting(module);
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

void nameFunctions(Module &module) {
  for (Function *function : definitions(module))
    if (!function->hasName())
      function->setName("unnamed");
}

/// A mispredicted target would take the caller's integers for tags.
void useRetpolines(Module &module) {
  for (Function *function : definitions(module)) {
    const StringRef features = function->getFnAttribute("target-features").getValueAsString();
    function->addFnAttr("target-features",
                        (features + (features.empty() ? "" : ",") + verifier::kRetpolines).str());
  }
}

Error addChecks(Module &module, TargetMachine &machine, const ClassOptions &options,
                Locations &locations) {
  Optimiser optimiser(machine, Optimiser::Run::AfterInstrumentation);
  if (Error error = instrument(module, optimiser.analyses(), options, locations))
    return error;
  optimiser.removeDeadGlobals(module);
  return Error::success();
}

/// Works function by function, so it suits a part too. Returns what the verifier rejects.
std::vector<verifier::Rejection> optimiseAndVerify(Module &module, TargetMachine &machine,
                                                   Speculation speculation, const Part *part) {
  Optimiser optimiser(machine, Optimiser::Run::AfterInstrumentation);
  optimiser.optimise(module);
  if (!part)
    optimiser.removeDeadGlobals(module);
  if (speculation != Speculation::Ignore)
    useRetpolines(module);
  const auto isOwn = [&](const Function &function) { return !part || part->owns(function); };
  std::vector<verifier::Rejection> rejections = verifyOrCheck(module, isOwn);
  if (rejections.empty() && speculation != Speculation::Ignore)
    rejections = verifyOrFence(module, isOwn);
  return rejections;
}

/// A copy that is seldom needed is much cheaper as bitcode than as a module.
SmallString<0> bitcodeOf(const Module &module) {
  SmallString<0> bitcode;
  raw_svector_ostream stream(bitcode);
  WriteBitcodeToFile(module, stream);
  return bitcode;
}

Error saveIr(const Module &module, StringRef file) {
  return file.empty() ? Error::success() : writeToOutput(file, [&](raw_ostream &stream) {
    stream << module;
    return Error::success();
  });
}

/// Raises the caution of the functions of `module` whose checked forms were rejected.
Error takeMoreCare(Module &module, ArrayRef<verifier::Rejection> rejections) {
  SmallPtrSet<Function *, 8> raised;
  for (const auto &[where, reason] : rejections) {
    const auto *instruction = dyn_cast<Instruction>(where);
    const StringRef name = (instruction ? instruction->getFunction() : where)->getName();
    Function *original = module.getFunction(name.drop_back(kNameSuffix.size()));
    if (raised.contains(original))
      continue;
    if (!instruction || !name.ends_with(kNameSuffix) || !original ||
        cautionOf(*original) == Caution::NoOptimisation)
      return createStringError("internal error: the verifier rejects '" + printable(name) +
                               "', since " + reason + "; please report this with the source");
    raiseCaution(*original);
    raised.insert(original);
  }
  return Error::success();
}

} // namespace

Expected<NativeCode> sandboxProgram(Module &module, TargetMachine &machine,
                                    const ClassOptions &options, Locations &locations,
                                    Combiner combine, StringRef irFile) {
  if (Error error = simplify(module, machine))
    return error;
  if (Error error = sanitise(module))
    return error;
  nameFunctions(module);
  std::unique_ptr<Module> retried;
  while (true) {
    Module &checked = retried ? *retried : module;
    const SmallString<0> unchecked = bitcodeOf(checked);
    if (Error error = addChecks(checked, machine, options, locations))
      return error;
    // A rejection wastes the code of every part, so after one the whole is verified first.
    if (!retried && irFile.empty()) {
      const std::vector<NativeCode> parts = generateParts(checked, machine, [&](const Part &part) {
        return optimiseAndVerify(checked, machine, options.speculation, &part).empty();
      });
      if (!parts.empty())
        return joinParts(parts, combine);
    }
    if (Error error = checkWellFormed(checked, "instrumentation"))
      return error;
    const std::vector<verifier::Rejection> rejections =
        optimiseAndVerify(checked, machine, options.speculation, /*part=*/nullptr);
    if (rejections.empty()) {
      if (Error error = saveIr(checked, irFile))
        return error;
      return generateCode(checked, machine, combine);
    }
    Expected<std::unique_ptr<Module>> original =
        parseBitcodeFile({unchecked, module.getName()}, module.getContext());
    if (!original)
      return original.takeError();
    if (Error error = takeMoreCare(**original, rejections))
      return error;
    retried = std::move(*original);
  }
}

} // namespace cheri::compiler
