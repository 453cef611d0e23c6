#include "frontend/frontend.h"

#include <llvm/Passes/PassBuilder.h>

using namespace llvm;

namespace cheri::compiler {

void lowerCoroutines(Module &module) {
  if (none_of(module, [](const Function &f) { return f.getName().starts_with("llvm.coro."); }))
    return;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, "coro-early,cgscc(coro-split),coro-cleanup"));
  passes.run(module, modules);
}

} // namespace cheri::compiler
