// The two runs of LLVM's optimiser, one on each side of the capability pass.
#pragma once

#include <llvm/IR/PassTimingInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

namespace cheri::compiler {

class Optimiser {
public:
  enum class Run : uint8_t { BeforeInstrumentation, AfterInstrumentation };

  Optimiser(llvm::TargetMachine &machine, Run run);

  void optimise(llvm::Module &module);
  void removeDeadGlobals(llvm::Module &module);
  llvm::FunctionAnalysisManager &analyses() { return functions_; }

private:
  Run run_;
  llvm::LoopAnalysisManager loops_;
  llvm::FunctionAnalysisManager functions_;
  llvm::CGSCCAnalysisManager components_;
  llvm::ModuleAnalysisManager modules_;
  llvm::PassInstrumentationCallbacks callbacks_;
  llvm::TimePassesHandler timers_;
  llvm::PassBuilder builder_;
};

} // namespace cheri::compiler
