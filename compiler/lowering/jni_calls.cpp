#include "lowering/jni_calls.h"

#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/CallPromotionUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::compiler {
namespace {

/// Whether `load` would give the same just before `call`, which is its only user.
bool canWaitFor(const LoadInst &load, const CallBase &call) {
  return load.isSimple() && load.hasOneUse() && load.getParent() == call.getParent() &&
         std::none_of(load.getIterator(), call.getIterator(),
                      [](const Instruction &each) { return each.mayHaveSideEffects(); });
}

/// Most of the sysroot's JNI functions do no more than pass their arguments on.
bool onlyCallsHost(const Function &function) {
  return function.size() == 1 && all_of(function.front(), [](const Instruction &each) {
           return isa<CastInst, ReturnInst, BinaryOperator>(each) || isHostCall(each);
         });
}

} // namespace

GlobalVariable *jniFunctionTable(Module &module) {
  Function *entry = module.getFunction("__cheri_entry_jni_env");
  if (!entry || entry->isDeclaration())
    return nullptr;
  const auto *exit = dyn_cast<ReturnInst>(entry->getEntryBlock().getTerminator());
  auto *env = exit ? dyn_cast_if_present<GlobalVariable>(exit->getReturnValue()) : nullptr;
  if (!env || !env->hasInitializer())
    return nullptr;
  auto *table = dyn_cast_if_present<GlobalVariable>(env->getInitializer()->getAggregateElement(0U));
  return table && table->hasInitializer() ? table : nullptr;
}

std::optional<TableCall> TableCall::at(Instruction &instruction) {
  auto *call = dyn_cast<CallBase>(&instruction);
  Value *table = nullptr;
  uint64_t offset = 0;
  if (!call || call->arg_empty() ||
      !match(call->getCalledOperand(), m_Load(m_PtrAdd(m_Value(table), m_ConstantInt(offset)))) ||
      !match(table, m_Load(m_Specific(call->getArgOperand(0)))) || offset % sizeof(void *) != 0)
    return std::nullopt;
  return TableCall{cast<LoadInst>(table), offset / sizeof(void *)};
}

void callJniDirectly(Module &module) {
  GlobalVariable *table = jniFunctionTable(module);
  if (!table || !table->isConstant())
    return;
  const Constant &entries = *table->getInitializer();
  MDNode *likely = MDBuilder(module.getContext()).createLikelyBranchWeights();
  for (Function *function : definitions(module)) {
    for (CallBase *call : all<CallBase>(*function)) {
      const std::optional<TableCall> found = TableCall::at(*call);
      if (!found || found->place >= entries.getNumOperands())
        continue;
      auto *callee = dyn_cast<Function>(entries.getOperand(found->place));
      if (!callee || callee->getFunctionType() != call->getFunctionType() || call->isMustTailCall())
        continue;
      auto *target = cast<LoadInst>(call->getCalledOperand());
      const bool canWait = canWaitFor(*target, *call);
      CallBase &direct = promoteCallWithVTableCmp(*call, found->table, callee, table, likely);
      if (canWait)
        target->moveBefore(call->getIterator());
      if (InlineFunctionInfo info; onlyCallsHost(*callee))
        InlineFunction(direct, info);
    }
  }
}

} // namespace cheri::compiler
