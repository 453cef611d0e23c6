#include "capabilities/function_instrumenter.h"

#include "capabilities/bounds_checks.h"
#include "capabilities/shadow_writes.h"
#include "frontend/frontend.h"
#include "support/builtins.h"
#include "support/ir.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Nothing may trap or be undefined because of how a checked access is aligned or overlaps.
void relax(Instruction &access) {
  setSpace(access, Space::Sandbox);
  if (access.isAtomic())
    return;
  if (auto *load = dyn_cast<LoadInst>(&access))
    load->setAlignment(Align());
  else if (auto *store = dyn_cast<StoreInst>(&access))
    store->setAlignment(Align());
  auto *copy = dyn_cast<MemTransferInst>(&access);
  if (!copy)
    return;
  setSpace(*IRBuilder<>(copy).CreateMemMove(copy->getRawDest(), Align(), copy->getRawSource(),
                                            Align(), copy->getLength(), copy->isVolatile()),
           Space::Sandbox);
  copy->eraseFromParent();
}

/// The analyses are keyed by the original instructions, so those stay until the very end.
class FunctionInstrumenter {
public:
  FunctionInstrumenter(Function &original, Program &program, const Program::Checked &checked)
      : original_(original), function_(*checked.function), signature_(checked.signature),
        program_(program), instructions_(all(function_)), dominators_(function_),
        provenance_(function_),
        plan_(planChecks(function_, dominators_, program.proven, !program.derivesCapabilities)),
        frame_(function_, dominators_, program.proven, program.tables, program.derivesCapabilities),
        tags_(program.flow, provenance_, frame_, program.globals, program.functions),
        checks_(tags_, provenance_, program.tables),
        shadow_(tags_, program.flow, program.atomicLocks) {}

  void run() {
    frame_.emit();
    for (Argument &parameter : original_.args()) {
      tags_.set({&parameter}, signature_.parameterTag(function_, parameter.getArgNo()));
      Signature::parameter(function_, parameter.getArgNo())->takeName(&parameter);
    }
    for (Instruction *instruction : instructions_) {
      shadow_.prepare(*instruction);
      if (auto *call = dyn_cast<CallInst>(instruction))
        replaceCall(*call);
    }
    for (const BoundsCheck &check : plan_)
      checks_.emit(check);
    for (Instruction *instruction : instructions_)
      instrument(*instruction);
    tags_.finish();
    removeOriginals();
  }

private:
  /// Makes the new call first, with no tags, so that those of its results can be asked for.
  void replaceCall(CallInst &call) {
    MachineBuilder builder(&call);
    if (isHostCall(call)) {
      CallInst *served = builder.callHelper(
          offsetof(abi::Context, services) +
              cast<ConstantInt>(call.getArgOperand(0))->getZExtValue() * sizeof(abi::Service),
          StructType::get(builder.getInt64Ty(), builder.getInt32Ty()), call.getArgOperand(1));
      newCalls_[&call] = served;
      results_.emplace_back(
          &call, builder.fromWord(builder.CreateExtractValue(served, 0), call.getType()));
      tags_.set({&call}, builder.widenTag(builder.CreateExtractValue(served, 1)));
    } else if (callsSandboxedCode(call)) {
      const Signature signature = signatureOf(call);
      Function *callee = directCallee(call);
      CallInst *made = signature.call(builder,
                                      callee ? program_.checked.find(callee)->second.function
                                             : call.getCalledOperand(),
                                      builder.table(), SmallVector<Value *>(call.args()), {});
      newCalls_[&call] = made;
      const Signature::Result result = signature.unpack(builder, *made);
      results_.emplace_back(&call, result.value);
      for (const auto [field, tag] : zip(signature.taggedResults(), result.tags))
        tags_.set({&call, field}, tag);
    }
  }

  Signature signatureOf(CallInst &call) const {
    Function *callee = directCallee(call);
    return callee ? program_.checked.find(callee)->second.signature
                  : Signature(call.getFunctionType());
  }

  void instrument(Instruction &instruction) {
    if (const auto accesses = accessesOf(instruction); !accesses.empty()) {
      if (instruction.isAtomic())
        checks_.emitAlignmentCheck(accesses.back());
      shadow_.emit(instruction);
      accesses_.push_back(&instruction);
    } else if (auto *exit = dyn_cast<ReturnInst>(&instruction)) {
      instrumentReturn(*exit);
    } else if (isHostCall(instruction)) {
      passToHost(cast<CallInst>(instruction), *newCalls_[&instruction]);
    } else if (CallInst *made = newCalls_.lookup(&instruction)) {
      completeCall(cast<CallInst>(instruction), *made);
    } else if (auto *call = dyn_cast<CallInst>(&instruction)) {
      lowerBuiltin(*call);
    }
  }

  void instrumentReturn(ReturnInst &exit) {
    Signature::Result result{exit.getReturnValue(), {}};
    for (const unsigned field : signature_.taggedResults())
      result.tags.push_back(tags_.of({result.value, field}));
    IRBuilder<> builder(&exit);
    signature_.emitReturn(builder, result);
    exit.eraseFromParent();
  }

  void passToHost(CallInst &call, CallInst &served) {
    for (const auto [index, argument] : enumerate(drop_begin(call.args(), 2))) {
      Value *tag = tags_.of(argument);
      MachineBuilder builder(&served);
      builder.storeWord(offsetof(abi::Context, arguments) + index * sizeof(abi::Word),
                        argument->getType()->isIntegerTy()
                            ? builder.CreateSExtOrTrunc(argument, builder.getInt64Ty())
                            : builder.toWord(argument),
                        tag);
    }
  }

  void completeCall(CallInst &call, CallInst &made) {
    const Signature signature = signatureOf(call);
    for (const auto [index, parameter] : enumerate(signature.taggedParameters()))
      signature.setTag(made, index, tags_.of(call.getArgOperand(parameter)));
    if (directCallee(call))
      return;
    Value *tag = tags_.of(call.getCalledOperand());
    MachineBuilder builder(&made);
    made.setCalledOperand(program_.functions.resolve(
        builder, call.getFunctionType(), call.getCalledOperand(), tag, program_.tables));
  }

  void lowerBuiltin(CallInst &call) {
    MachineBuilder builder(&call);
    const size_t unwinding = offsetof(abi::Context, unwinding);
    Value *result = nullptr;
    if (isCallTo(call, kCovers)) {
      result = checks_.emitCovers(call);
    } else if (isCallTo(call, kReadable)) {
      result = checks_.emitReadable(call);
    } else if (isCallTo(call, kCast)) {
      result = builder.CreateIntToPtr(call.getArgOperand(0), call.getType());
    } else if (isCallTo(call, kIsUnwinding)) {
      result = builder.CreateIsNotNull(builder.load(unwinding, builder.getInt64Ty()));
    } else if (isCallTo(call, kSetUnwinding)) {
      builder.store(unwinding, builder.toWord(call.getArgOperand(0)));
    } else if (isCallTo(call, kFault)) {
      builder.fault(program_.tables.addSite(checkOf(call), call.getDebugLoc()));
    } else if (classifyAssembly(call) != Assembly::Keep) {
      return;
    }
    results_.emplace_back(&call, result);
  }

  static abi::Check checkOf(const CallInst &fault) {
    return static_cast<abi::Check>(cast<ConstantInt>(fault.getArgOperand(0))->getZExtValue());
  }

  void removeOriginals() {
    for (Instruction *access : accesses_)
      relax(*access);
    for (const auto &[call, result] : results_)
      replace(*call, result);
    frame_.finish();
    for (Argument &parameter : original_.args())
      parameter.replaceAllUsesWith(Signature::parameter(function_, parameter.getArgNo()));
  }

  Function &original_;
  Function &function_;
  const Signature &signature_;
  Program &program_;
  const SmallVector<Instruction *> instructions_;
  const DominatorTree dominators_;
  const Provenance provenance_;
  const std::vector<BoundsCheck> plan_;
  Frame frame_;
  Tags tags_;
  BoundsChecks checks_;
  ShadowWrites shadow_;
  DenseMap<Instruction *, CallInst *> newCalls_;
  /// The calls to erase, each with what stands for its result.
  SmallVector<std::pair<CallInst *, WeakTrackingVH>> results_;
  SmallVector<Instruction *> accesses_;
};

} // namespace

void instrumentFunction(Function &original, Program &program) {
  FunctionInstrumenter(original, program, program.checked.find(&original)->second).run();
}

} // namespace cheri::compiler
