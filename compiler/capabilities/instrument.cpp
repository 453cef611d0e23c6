#include "capabilities/instrument.h"

#include "capabilities/function_instrumenter.h"
#include "capabilities/loop_versioning.h"
#include "capabilities/shadow_writes.h"
#include "cheri/machine_calls.h"
#include "support/builtins.h"
#include "support/caution.h"
#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ScalarEvolution.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

ProvenAccesses proveAccesses(Module &module, FunctionAnalysisManager &analyses) {
  // No proof may rest on an initial value, which LLVM could read otherwise than we lay it out.
  for (GlobalVariable &global : module.globals())
    global.setExternallyInitialized(true);
  ProvenAccesses proven;

  for (Function *function : definitions(module)) {
    versionLoops(*function, analyses, proven);
    const Provenance provenance(*function);
    ScalarEvolution &evolution = analyses.getResult<ScalarEvolutionAnalysis>(*function);
    for (Instruction &instruction : instructions(*function))
      for (const Access &access : accessesOf(instruction))
        if (isStaticallyInBounds(access, provenance, evolution))
          proven.insert(access.address);
    analyses.clear(*function, "");
  }
  return proven;
}

bool isScalar(const Value *value) {
  const Type *type = value->getType();
  return type->isPointerTy() || type->isFloatTy() || type->isDoubleTy() ||
         (type->isIntegerTy() && type->getIntegerBitWidth() <= 64);
}

/// Checks the calls of <cheri/builtins.h>, and records what they ask of the host.
void recordBuiltinCall(CallInst &call, ClassTables &tables, Refusals &refusals) {
  const auto refuse = [&] {
    refusals.add(call, "this call of " + call.getCalledFunction()->getName() + " is malformed",
                 "declare it by including <cheri/builtins.h>, and pass it a constant service");
  };
  if (isCallTo(call, kReadable) && (call.arg_size() != 1 || !call.getType()->isIntegerTy(64) ||
                                    !call.getArgOperand(0)->getType()->isPointerTy()))
    refuse();
  if (!isHostCall(call))
    return;
  const auto *service =
      call.arg_size() < 2 ? nullptr : dyn_cast<ConstantInt>(call.getArgOperand(0));
  if (!service || service->getValue().uge(CHERI_SERVICE_COUNT) ||
      call.arg_size() > 2 + CHERI_MAX_ARGUMENTS ||
      !call.getArgOperand(1)->getType()->isIntegerTy(32) || !isScalar(&call) ||
      !all_of(call.args(), isScalar)) {
    refuse();
    return;
  }
  const auto *operation = dyn_cast<ConstantInt>(call.getArgOperand(1));
  tables.addHostCall(service->getZExtValue(),
                     operation ? operation->getZExtValue() : ClassTables::kAnyOperation);
}

bool derivesCapabilities(const ClassTables &tables) {
  return any_of(tables.hostCalls(), [](uint32_t call) {
    const uint32_t operation = call & 0xffff;
    const bool onlyReports =
        operation >= CHERI_MACHINE_OUTSIDE_MEMBER && operation <= CHERI_MACHINE_LIST_STREAMS;
    return call >> 16 == CHERI_SERVICE_MACHINE && operation >= CHERI_MACHINE_SET_BOUNDS &&
           !onlyReports;
  });
}

GlobalVariable &addAtomicLocks(Module &module) {
  auto *type = ArrayType::get(Type::getInt8Ty(module.getContext()), ShadowWrites::kAtomicLocks);
  return *new GlobalVariable(module, type, false, GlobalValue::InternalLinkage,
                             Constant::getNullValue(type), "cheri.atomic_locks");
}

void declareCheckedFunctions(ArrayRef<Function *> originals, Program &program) {
  for (Function *original : originals) {
    const Signature signature = program.functions.contains(*original)
                                    ? Signature(original->getFunctionType())
                                    : Signature(*original, program.flow);
    Function *checked = signature.declare(*original->getParent(), "");
    checked->addFnAttrs(
        AttrBuilder(original->getContext(), original->getAttributes().getFnAttrs()));
    // An access that has passed its check is not at null.
    checked->removeFnAttr(Attribute::NullPointerIsValid);
    moveBody(*original, *checked);
    checked->setName(checked->getName() + kNameSuffix);
    // Calls still name the original, which must not look like a builtin's declaration.
    IRBuilder<>(BasicBlock::Create(original->getContext(), "", original)).CreateUnreachable();
    program.checked.insert({original, {checked, signature}});
  }
}

void defineClass(Module &module, ArrayRef<Constant *> members) {
  TableWriter writer(module);
  GlobalVariable *described = writer.define(writer.record<abi::Class>(members), abi::kClassSymbol);
  described->setLinkage(GlobalValue::ExternalLinkage);
  described->setDSOLocal(false);

  const StringRef owner = abi::kNoteOwner;
  const std::string padded =
      owner.str() + std::string(alignTo(owner.size() + 1, 4) - owner.size(), '\0');
  GlobalVariable *note = writer.define(
      ConstantStruct::getAnon({writer.integer(owner.size() + 1, 32), writer.integer(4, 32),
                               writer.integer(abi::kNoteType, 32),
                               ConstantDataArray::getString(module.getContext(), padded, false),
                               writer.integer(abi::kFormatVersion, 32)}),
      "cheri.note");
  note->setSection(".note.cheri-jni");
  note->setAlignment(Align(4));
  note->setLinkage(GlobalValue::ExternalLinkage);
  note->setVisibility(GlobalValue::HiddenVisibility);
}

} // namespace

Error instrument(Module &module, FunctionAnalysisManager &analyses, const ClassOptions &options,
                 Locations &locations) {
  Refusals refusals;
  ClassTables tables(locations);
  const SmallVector<Function *> originals = definitions(module);
  for (Function *function : originals) {
    setSpeculation(*function, options.speculation);
    for (CallInst *call : all<CallInst>(*function))
      recordBuiltinCall(*call, tables, refusals);
  }

  markHarmlessCalls(module);
  const ProvenAccesses proven = proveAccesses(module, analyses);
  GlobalVariable &atomicLocks = addAtomicLocks(module);
  SmallVector<GlobalVariable *> variables(make_pointer_range(module.globals()));
  // Our own symbols must not have to share a name with one of the program's.
  if (GlobalValue *taken = module.getNamedValue(abi::kClassSymbol))
    taken->setName(taken->getName() + kNameSuffix);
  FunctionTable functions(module);
  Globals globals(variables, proven, functions, refusals);
  if (Error error = refusals.take())
    return error;
  const TagFlow flow(module, proven, [&](const Function &f) { return functions.contains(f); });

  TableWriter writer(module);
  SmallVector<Constant *> members{writer.integer(abi::kFormatVersion), writer.string(options.name),
                                  writer.string(options.description),
                                  functions.write(writer, tables)};
  append_range(members, globals.write(writer));

  Program program{
      proven, flow, functions, globals, tables, atomicLocks, derivesCapabilities(tables), {}};
  declareCheckedFunctions(originals, program);
  for (Function *original : originals)
    instrumentFunction(*original, program);
  globals.replaceUses();
  for (const auto &[original, checked] : program.checked) {
    original->replaceAllUsesWith(checked.function);
    original->eraseFromParent();
  }

  auto *frames =
      cast<GlobalVariable>(module.getOrInsertGlobal(kFramesSymbol, writer.integer(0)->getType()));
  frames->setVisibility(GlobalValue::HiddenVisibility);
  members.append({writer.table(map_to_vector(tables.localNames(),
                                             [&](StringRef name) { return writer.string(name); })),
                  writer.plainTable(tables.sites()), writer.plainTable(tables.hostCalls()), frames,
                  writer.integer(options.speculation != Speculation::Ignore)});
  defineClass(module, members);
  return Error::success();
}

} // namespace cheri::compiler
