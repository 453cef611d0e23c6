#include "backend/optimiser.h"

#include "hardening/concealment.h"

#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/GlobalsModRef.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Follows LLVM's simplification pipeline. It inlines and canonicalises, and does not vectorise.
constexpr StringLiteral kTidyUp = "globaldce,function(lower-constant-intrinsics,loop(loop-rotate,"
                                  "loop-deletion),instsimplify,simplifycfg)";

/// Nothing here inlines or changes a signature, so frames stay as they were checked.
constexpr StringLiteral kAfterInstrumentation =
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm<allowspeculation>),gvn,loop(indvars),inject-tli-mappings,loop-vectorize,"
    "instcombine<no-verify-fixpoint>,simplifycfg<switch-range-to-icmp;switch-to-lookup>,"
    "slp-vectorizer,vector-combine,loop-unroll<O2>,instcombine<no-verify-fixpoint>,"
    "loop-mssa(licm<allowspeculation>),loop-sink,div-rem-pairs,simplifycfg),globaldce";

} // namespace

Optimiser::Optimiser(TargetMachine &machine, Run run)
    : run_(run), builder_(&machine, {}, std::nullopt, &callbacks_) {
  timers_.registerCallbacks(callbacks_);

  // LLVM must not know malloc and free, or it would delete misuses of them; nor call what the
  // program did not link.
  TargetLibraryInfoImpl library(machine.getTargetTriple());
  library.disableAllFunctions();
  for (const LibFunc known : {LibFunc_memcpy, LibFunc_memmove, LibFunc_memset})
    library.setAvailable(known);
  functions_.registerPass([library] { return TargetLibraryAnalysis(library); });

  // The types that the source claims are never believed. After instrumentation they are our own.
  AAManager aliases;
  aliases.registerFunctionAnalysis<BasicAA>();
  if (run == Run::AfterInstrumentation)
    aliases.registerFunctionAnalysis<TypeBasedAA>();
  else
    aliases.registerModuleAnalysis<GlobalsAA>();
  functions_.registerPass([&] { return std::move(aliases); });

  builder_.registerPeepholeEPCallback(
      [](FunctionPassManager &passes, OptimizationLevel) { passes.addPass(RevealPass()); });
  builder_.registerCGSCCOptimizerLateEPCallback([](CGSCCPassManager &passes, OptimizationLevel) {
    passes.addPass(createCGSCCToFunctionPassAdaptor(RevealPass()));
  });
  builder_.registerModuleAnalyses(modules_);
  builder_.registerCGSCCAnalyses(components_);
  builder_.registerFunctionAnalyses(functions_);
  builder_.registerLoopAnalyses(loops_);
  builder_.crossRegisterProxies(loops_, functions_, components_, modules_);
}

void Optimiser::optimise(Module &module) {
  ModulePassManager passes;
  if (run_ == Run::BeforeInstrumentation)
    passes =
        builder_.buildModuleSimplificationPipeline(OptimizationLevel::O2, ThinOrFullLTOPhase::None);
  cantFail(builder_.parsePassPipeline(
      passes, run_ == Run::BeforeInstrumentation ? kTidyUp : kAfterInstrumentation));
  passes.run(module, modules_);
  modules_.clear();
}

void Optimiser::removeDeadGlobals(Module &module) {
  ModulePassManager passes;
  cantFail(builder_.parsePassPipeline(passes, "globaldce"));
  passes.run(module, modules_);
  modules_.clear();
}

} // namespace cheri::compiler
