#include "backend/closed_world.h"

#include "capabilities/function_table.h"
#include "frontend/frontend.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

void resolveAliases(Module &module) {
  for (GlobalAlias &alias : make_early_inc_range(module.aliases())) {
    // The host looks functions up by name, so an exported alias needs a body of its own.
    auto *target = dyn_cast<Function>(alias.getAliasee()->stripPointerCastsAndAliases());
    if (target && isExported(alias)) {
      ValueToValueMapTy copies;
      Function *copy = CloneFunction(target, copies);
      copy->takeName(&alias);
      copy->setLinkage(GlobalValue::ExternalLinkage);
    }
    alias.replaceAllUsesWith(alias.getAliasee());
    alias.eraseFromParent();
  }
}

void internalise(GlobalObject &global) {
  const bool exported = isa<Function>(global) && isExported(global);
  global.setVisibility(GlobalValue::DefaultVisibility);
  global.setDLLStorageClass(GlobalValue::DefaultStorageClass);
  global.setLinkage(exported ? GlobalValue::ExternalLinkage : GlobalValue::InternalLinkage);
  global.setDSOLocal(true);
  global.setComdat(nullptr);
  global.setSection("");
  global.eraseMetadataIf([](unsigned kind, MDNode *) { return kind != LLVMContext::MD_dbg; });
  if (auto *variable = dyn_cast<GlobalVariable>(&global)) {
    variable->setAttributes({});
    variable->setExternallyInitialized(false);
  }
}

/// What the source claimed about a function that it did not define is forgotten too.
void resetDeclaration(Function &declaration) {
  declaration.setAttributes({});
  if (is_contained({kHost, kHostPointer, kReadable}, declaration.getName())) {
    declaration.setDoesNotThrow();
    // Merging two calls would make the service a variable.
    declaration.addFnAttr(Attribute::NoMerge);
  }
  if (declaration.getName() == kReadable) {
    declaration.setOnlyReadsMemory();
    declaration.setWillReturn();
  }
}

/// The module's flags steer code generation, so only those about debug information are kept.
void resetFlags(Module &module) {
  for (NamedMDNode &node : make_early_inc_range(module.named_metadata()))
    if (node.getName() != "llvm.dbg.cu")
      module.eraseNamedMetadata(&node);
  module.addModuleFlag(Module::Max, "Dwarf Version", 5);
  module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  module.setPICLevel(PICLevel::BigPIC);
}

bool isBuiltinCall(const Use &use) {
  const auto *call = dyn_cast<CallBase>(use.getUser());
  const StringRef name = use->getName();
  return call && call->isCallee(&use) && call->getCalledFunction() &&
         (name.starts_with("llvm.") || name.starts_with(kReservedPrefix) ||
          is_contained({kHost, kHostPointer, kReadable}, name));
}

} // namespace

Error closeWorld(Module &module) {
  Refusals refusals;
  for (const GlobalValue &global : module.global_values())
    if (global.getName().starts_with(kReservedPrefix) &&
        (global.getName() != kPersonality || !global.isDeclaration()))
      refusals.add(global, "the name '" + global.getName() + "' is reserved", "rename the symbol");
  for (Function *function : definitions(module))
    for (const CallInst *call : all<CallInst>(*function))
      if (isCallTo(*call, kPersonality))
        refusals.add(*call, "the name '" + kPersonality + "' is reserved", "rename the symbol");
  if (Error error = refusals.take())
    return error;

  resolveAliases(module);
  resetFlags(module);
  for (GlobalObject &global : make_early_inc_range(module.global_objects())) {
    auto *function = dyn_cast<Function>(&global);
    if (global.hasExternalWeakLinkage() || (!function && global.getName().starts_with("llvm."))) {
      global.replaceAllUsesWith(Constant::getNullValue(global.getType()));
      global.eraseFromParent();
    } else if (!global.isDeclaration()) {
      internalise(global);
    } else if (function && !function->isIntrinsic()) {
      resetDeclaration(*function);
    }
  }
  return Error::success();
}

Error checkAllDefined(Module &module) {
  Refusals refusals;
  for (GlobalObject &global : make_early_inc_range(module.global_objects())) {
    if (!global.isDeclaration())
      continue;
    global.removeDeadConstantUsers();
    if (global.use_empty())
      global.eraseFromParent();
    else if (!all_of(global.uses(), isBuiltinCall))
      refusals.add(global, "undefined reference to '" + demangle(global.getName()) + "'",
                   "a sandbox binds to nothing outside itself; link the library that defines it, "
                   "built with cheri-cc");
  }
  return refusals.take();
}

} // namespace cheri::compiler
