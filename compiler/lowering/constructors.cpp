#include "lowering/lowering.h"
#include "support/ir.h"

#include <map>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// The functions in one of LLVM's lists of constructors, by priority. Erases the list.
SmallVector<Function *> takeList(Module &module, StringRef name) {
  std::multimap<uint64_t, Function *> entries;
  if (GlobalVariable *list = module.getNamedGlobal(name)) {
    for (const Use &use : list->getInitializer()->operands()) {
      const auto *entry = cast<Constant>(use);
      const auto *priority = dyn_cast<ConstantInt>(entry->getAggregateElement(0U));
      if (auto *function = dyn_cast<Function>(entry->getAggregateElement(1U)); priority && function)
        entries.emplace(priority->getZExtValue(), function);
    }
    list->eraseFromParent();
  }

  return to_vector(make_second_range(entries));
}

void defineRunner(Module &module, StringRef name, ArrayRef<Function *> functions) {
  Function *runner = module.getFunction(name);
  if (!runner || !runner->isDeclaration() || !runner->getReturnType()->isVoidTy())
    return;
  runner->setLinkage(GlobalValue::InternalLinkage);
  runner->setSubprogram(nullptr);
  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", runner));
  for (Function *function : functions) {
    SmallVector<Value *> zeroes;
    for (const Argument &parameter : function->args())
      zeroes.push_back(Constant::getNullValue(parameter.getType()));
    builder.CreateCall(function, zeroes);
  }
  builder.CreateRetVoid();
}

} // namespace

void lowerConstructors(Module &module) {
  defineRunner(module, "__cheri_run_constructors", takeList(module, "llvm.global_ctors"));
  defineRunner(module, "__cheri_run_destructors",
               to_vector(reverse(takeList(module, "llvm.global_dtors"))));
}

} // namespace cheri::compiler
