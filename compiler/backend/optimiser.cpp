#include "backend/optimiser.h"

#include "backend/tag_hoisting.h"
#include "hardening/concealment.h"
#include "hardening/undefined_behaviour.h"
#include "support/caution.h"
#include "support/check_call.h"
#include "support/ir.h"
#include "verifier/program.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/GlobalsModRef.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Follows LLVM's simplification pipeline. It inlines and canonicalises, and does not vectorise.
constexpr StringLiteral kTidyUp = "globaldce,function(lower-constant-intrinsics,loop(loop-rotate,"
                                  "loop-deletion),instsimplify,simplifycfg,correlated-propagation)";

/// Checked code is larger than the inliner thinks, so it gets less than LLVM's usual 225.
constexpr int kInlineThreshold = 150;

// After instrumentation nothing inlines or changes a signature, so frames stay as they were
// checked.
constexpr StringLiteral kSimplify = "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";
constexpr StringLiteral kVectorise =
    "loop(indvars),loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg,slp-vectorizer,"
    "vector-combine";
constexpr StringLiteral kUnroll = "loop-unroll<O2>,instcombine<no-verify-fixpoint>";
constexpr StringLiteral kFinish =
    "div-rem-pairs,simplifycfg<switch-range-to-icmp;switch-to-lookup>";

bool makesCalls(const Loop &loop, bool countChecks) {
  return any_of(loop.blocks(), [&](const BasicBlock *block) {
    return any_of(*block, [&](const Instruction &instruction) {
      const auto is = [&](StringRef builtin) { return isCallTo(instruction, builtin); };
      return isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction) && !is(kOpaque) &&
             !is(kLength) && !is(kMaySkipChecks) && !is(kShadowOf) &&
             (countChecks || !(is(kCheck) || is(kMaskingCheck) || is(kMaskForStore) ||
                               verifier::storesTags(instruction)));
    });
  });
}

/// Hoists from loops that make no calls. From the others, hoisted values would only be spilled.
struct HoistFromTightLoops : PassInfoMixin<HoistFromTightLoops> {
  static PreservedAnalyses run(Loop &loop, LoopAnalysisManager &analyses,
                               LoopStandardAnalysisResults &results, LPMUpdater &updater) {
    if (makesCalls(loop, /*countChecks=*/false))
      return PreservedAnalyses::all();
    return LICMPass(LICMOptions()).run(loop, analyses, results, updater);
  }
};

/// Keeps the unroller from the loop that finishes a vectorised one. That runs for few iterations,
/// and the verifier could not follow a remainder of a remainder.
struct KeepRemaindersRolled : PassInfoMixin<KeepRemaindersRolled> {
  static PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    for (Loop *loop : analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder())
      if (getBooleanLoopAttribute(loop, "llvm.loop.isvectorized"))
        addStringMetadataToLoop(loop, "llvm.loop.unroll.runtime.disable", 1);
    return PreservedAnalyses::all();
  }
};

/// Runs passes only where a loop is free of checks, since they are slow and can do little
/// elsewhere.
struct WhereLoopsAreUnchecked : PassInfoMixin<WhereLoopsAreUnchecked> {
  FunctionPassManager passes;

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    const auto loops = analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder();
    if (all_of(loops, [](const Loop *loop) { return makesCalls(*loop, /*countChecks=*/true); }))
      return PreservedAnalyses::all();
    return passes.run(function, analyses);
  }
};

/// LLVM writes a sum with no carry as an `or`, and a promise that says so. Without that promise,
/// strength reduction could not follow the indices of an unrolled loop.
void restoreSums(Function &function) {
  for (BinaryOperator *each : all<BinaryOperator>(function))
    if (const auto *bits = dyn_cast<PossiblyDisjointInst>(each);
        bits && bits->isDisjoint() && isa<ConstantInt>(each->getOperand(1)))
      replace(*each, IRBuilder<>(each).CreateAdd(each->getOperand(0), each->getOperand(1)));
}

/// Gives each block its own copy of an address that is a constant past another. The checks keep the
/// other alive anyway, so one that was hoisted or shared would only be spilled.
void sinkDisplacements(Function &function) {
  SmallVector<GetElementPtrInst *> steps = all<GetElementPtrInst>(function);
  for (GetElementPtrInst *step : reverse(steps)) {
    if (!step->hasAllConstantIndices())
      continue;
    SmallDenseMap<BasicBlock *, Instruction *> copies;
    for (Use &use : make_early_inc_range(step->uses())) {
      auto *user = cast<Instruction>(use.getUser());
      if (user->getParent() == step->getParent() || !isa<LoadInst, StoreInst>(user))
        continue;
      Instruction *&copy = copies[user->getParent()];
      if (!copy) {
        copy = step->clone();
        copy->insertBefore(user->getParent()->getFirstInsertionPt());
      }
      use = copy;
    }
    if (step->use_empty())
      step->eraseFromParent();
  }
}

/// LLVM stores a real for the host without first making it the integer that the verifier expects.
void restoreWords(Function &function) {
  for (StoreInst *store : all<StoreInst>(function)) {
    Value *value = store->getValueOperand();
    if (!value->getType()->isDoubleTy() ||
        !verifier::contextMember(*store->getPointerOperand(), function))
      continue;
    IRBuilder<> builder(store);
    store->setOperand(0, builder.CreateBitCast(value, builder.getInt64Ty()));
  }
}

/// Removes what would only confuse the verifier: dead blocks, phis with one value, and inferences.
struct TidyForVerifier : PassInfoMixin<TidyForVerifier> {
  static PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    for (BasicBlock &block : function)
      ConstantFoldTerminator(&block);
    EliminateUnreachableBlocks(function);
    const DominatorTree dominators(function);
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function))
      for (PHINode &phi : make_early_inc_range(block->phis()))
        if (Value *only = phi.hasConstantValue(); only && dominators.dominates(only, &phi))
          replace(phi, only);
    restoreSums(function);
    restoreWords(function);
    sinkDisplacements(function);
    withdrawInferences(function);
    return PreservedAnalyses::none();
  }
};

struct UnlessCautious : PassInfoMixin<UnlessCautious> {
  FunctionPassManager passes;

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    if (cautionOf(function) == Caution::NoOptimisation)
      return PreservedAnalyses::all();
    return passes.run(function, analyses);
  }
};

ModulePassManager firstPipeline(PassBuilder &builder) {
  ModulePassManager passes =
      builder.buildModuleSimplificationPipeline(OptimizationLevel::O2, ThinOrFullLTOPhase::None);
  cantFail(builder.parsePassPipeline(passes, kTidyUp));
  return passes;
}

ModulePassManager secondPipeline(PassBuilder &builder) {
  const auto hoist = [] {
    return createFunctionToLoopPassAdaptor(HoistFromTightLoops(), /*UseMemorySSA=*/true);
  };
  WhereLoopsAreUnchecked vectorise;
  cantFail(builder.parsePassPipeline(vectorise.passes, kVectorise));
  vectorise.passes.addPass(KeepRemaindersRolled());
  cantFail(builder.parsePassPipeline(vectorise.passes, kUnroll));
  vectorise.passes.addPass(hoist());

  UnlessCautious each;
  cantFail(builder.parsePassPipeline(each.passes, kSimplify));
  each.passes.addPass(hoist());
  each.passes.addPass(HoistTags());
  each.passes.addPass(std::move(vectorise));
  cantFail(builder.parsePassPipeline(each.passes, kFinish));
  ModulePassManager passes;
  passes.addPass(createModuleToFunctionPassAdaptor(std::move(each)));
  passes.addPass(createModuleToFunctionPassAdaptor(TidyForVerifier()));
  return passes;
}

PipelineTuningOptions tuning() {
  PipelineTuningOptions options;
  options.InlinerThreshold = kInlineThreshold;
  return options;
}

} // namespace

Optimiser::Optimiser(TargetMachine &machine, Run run)
    : run_(run), builder_(&machine, tuning(), std::nullopt, &callbacks_) {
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
  (run_ == Run::BeforeInstrumentation ? firstPipeline : secondPipeline)(builder_).run(module,
                                                                                      modules_);
  modules_.clear();
}

void Optimiser::removeDeadGlobals(Module &module) {
  GlobalDCEPass().run(module, modules_);
  modules_.clear();
}

} // namespace cheri::compiler
