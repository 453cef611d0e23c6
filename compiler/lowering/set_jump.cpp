// A native setjmp returns twice behind the optimiser's back, which could pair an address with the
// check of another. Here the second return is an ordinary edge of the control-flow graph.
#include "lowering/lowering.h"

#include "frontend/frontend.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

bool isSetJump(const CallBase &call) {
  return (isCallTo(call, "setjmp") || isCallTo(call, "_setjmp") || isCallTo(call, "sigsetjmp")) &&
         call.getType()->isIntegerTy(32) && !call.arg_empty() &&
         call.getArgOperand(0)->getType()->isPointerTy();
}

class SetJumpLowering {
public:
  explicit SetJumpLowering(Function &function)
      : function_(function), module_(*function.getParent()), builder_(function.getContext()),
        jumpType_(module_.getOrInsertGlobal(kJumpType, builder_.getInt8Ty())),
        frame_(addLocal(function, builder_.getInt64Ty(), Align(8), "frame of setjmp")) {}

  /// `forbidInlining` keeps our clause off the pads of callees. Those of `catch (...)` and
  /// `noexcept` never look at the selector, and would take the jump for an exception.
  void run(ArrayRef<CallBase *> setJumps, bool forbidInlining) {
    function_.removeFnAttr(Attribute::AlwaysInline);
    function_.addFnAttr(Attribute::NoInline);
    function_.setPersonalityFn(cast<Constant>(
        module_.getOrInsertFunction(kPersonality, builder_.getInt32Ty()).getCallee()));

    BasicBlock *pad = addPad();
    for (CallBase *call : all<CallBase>(function_)) {
      if (!callsSandboxedCode(*call))
        continue;
      if (forbidInlining)
        call->setIsNoInline();
      if (auto *plain = dyn_cast<CallInst>(call))
        changeToInvokeAndSplitBasicBlock(plain, pad);
    }
    addDispatch();
    for (LandingPadInst *landing : all<LandingPadInst>(function_))
      catchJumps(*landing);
    for (CallBase *call : setJumps)
      addSite(isa<InvokeInst>(call) ? *changeToCall(cast<InvokeInst>(call)) : *call);
    spillUndominatedValues();
  }

private:
  BasicBlock *addBlock() {
    builder_.SetInsertPoint(BasicBlock::Create(function_.getContext(), "", &function_));
    if (DISubprogram *scope = function_.getSubprogram())
      builder_.SetCurrentDebugLocation(DILocation::get(function_.getContext(), 0, 0, scope));
    return builder_.GetInsertBlock();
  }

  Value *call(StringRef name, Type *result, ArrayRef<Value *> arguments) {
    return callByName(builder_, name, result, arguments);
  }

  BasicBlock *addPad() {
    BasicBlock *pad = addBlock();
    builder_.CreateResume(
        builder_.CreateLandingPad(StructType::get(builder_.getPtrTy(), builder_.getInt32Ty()), 1));
    return pad;
  }

  void addDispatch() {
    BasicBlock *notOurs = addBlock();
    call(kUnwind, builder_.getVoidTy(), {});
    builder_.CreateUnreachable();
    addBlock();
    Value *site = call("__cheri_jump_site", builder_.getInt32Ty(), frame_);
    jumpValue_ = call("__cheri_jump_value", builder_.getInt32Ty(), {});
    dispatch_ = builder_.CreateSwitch(site, notOurs);
  }

  void catchJumps(LandingPadInst &landing) {
    landing.addClause(jumpType_);
    BasicBlock *pad = landing.getParent();
    BasicBlock *otherwise = pad->splitBasicBlock(landing.getNextNode());
    pad->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(pad);
    Value *selector =
        builder_.CreateIntrinsic(Intrinsic::eh_typeid_for, {builder_.getPtrTy()}, {jumpType_});
    builder_.CreateCondBr(builder_.CreateICmpEQ(builder_.CreateExtractValue(&landing, 1), selector),
                          dispatch_->getParent(), otherwise);
  }

  void addSite(CallBase &setJump) {
    ConstantInt *site = builder_.getInt32(dispatch_->getNumCases() + 1);
    builder_.SetInsertPoint(&setJump);
    call("__cheri_set_jump", builder_.getVoidTy(), {setJump.getArgOperand(0), frame_, site});
    // Variable-length arrays made after the setjmp die with the jump.
    const bool hasArrays = any_of(all<AllocaInst>(function_),
                                  [](AllocaInst *local) { return !local->isStaticAlloca(); });
    if (hasArrays)
      builder_.CreateStackRestore(builder_.CreateStackSave());
    Instruction *second = hasArrays ? setJump.getPrevNode() : &setJump;
    BasicBlock *first = setJump.getParent();
    dispatch_->addCase(site, first->splitBasicBlock(second));
    PHINode *result = PHINode::Create(setJump.getType(), 2, "", second->getIterator());
    result->addIncoming(builder_.getInt32(0), first);
    result->addIncoming(jumpValue_, dispatch_->getParent());
    replace(setJump, result);
  }

  /// The new edges can reach a use without passing its definition.
  void spillUndominatedValues() {
    const DominatorTree dominators(function_);
    SmallVector<Instruction *> values = all(function_);
    erase_if(values, [&](Instruction *value) {
      return all_of(value->uses(),
                    [&](const Use &use) { return dominators.dominates(value, use); });
    });
    for (Instruction *value : values)
      DemoteRegToStack(*value);
  }

  Function &function_;
  Module &module_;
  IRBuilder<> builder_;
  Constant *jumpType_;
  AllocaInst *frame_;
  SwitchInst *dispatch_ = nullptr;
  Value *jumpValue_ = nullptr;
};

} // namespace

void lowerSetJump(Module &module) {
  const bool hasCxxPads = any_of(module, [](Function &f) { return f.hasPersonalityFn(); });
  for (Function *function : definitions(module)) {
    SmallVector<CallBase *> setJumps = all<CallBase>(*function);
    erase_if(setJumps, [](CallBase *call) { return !isSetJump(*call); });
    if (!setJumps.empty())
      SetJumpLowering(*function).run(setJumps, hasCxxPads);
  }
}

} // namespace cheri::compiler
