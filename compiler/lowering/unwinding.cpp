// Unwinding is returning with a flag set. There is no unwinder to trust, each frame's epilogue
// runs, and nothing can reach a frame that is dead or lies beyond the entry into the sandbox.
#include "lowering/lowering.h"
#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Which calls can come back with the flag set. The others are not followed by a test of it.
class Unwinders {
public:
  explicit Unwinders(Module &module) {
    if (Function *unwind = module.getFunction(kUnwind))
      add(unwind);
    // What only a landing pad leads to cannot be the first to unwind, so it does not count.
    DenseMap<const Function *, SmallVector<Function *, 2>> callers;
    SmallVector<Function *> indirectCallers;
    for (Function *function : definitions(module)) {
      df_iterator_default_set<BasicBlock *> excluded;
      for (LandingPadInst *landing : all<LandingPadInst>(*function))
        excluded.insert(landing->getParent());
      for (BasicBlock *block : depth_first_ext(function, excluded))
        for (Instruction &instruction : *block)
          if (auto *call = dyn_cast<CallBase>(&instruction); call && isIndirect(call))
            indirectCallers.push_back(function);
          else if (call)
            callers[call->getCalledFunction()].push_back(function);
    }

    while (!pending_.empty()) {
      Function *unwinder = pending_.pop_back_val();
      for (Function *caller : callers.lookup(unwinder))
        add(caller);
      if (!indirect_ && unwinder->hasAddressTaken()) {
        indirect_ = true;
        for (Function *caller : indirectCallers)
          add(caller);
      }
    }
  }

  [[nodiscard]] bool mayUnwind(const CallBase &call) const {
    return isIndirect(&call) ? indirect_ : functions_.contains(call.getCalledFunction());
  }

private:
  static bool isIndirect(const CallBase *call) {
    return callsSandboxedCode(*call) && !directCallee(*call);
  }

  void add(Function *function) {
    if (functions_.insert(function).second)
      pending_.push_back(function);
  }

  SmallPtrSet<const Function *, 32> functions_;
  SmallVector<Function *> pending_;
  bool indirect_ = false;
};

class FunctionLowering {
public:
  FunctionLowering(Function &function, const Unwinders &unwinders)
      : function_(function), unwinders_(unwinders), builder_(function.getContext()) {}

  void run() {
    for (CallBase *call : all<CallBase>(function_))
      lowerCall(*call);
    for (LandingPadInst *landing : all<LandingPadInst>(function_))
      lowerPad(*landing);
    function_.setPersonalityFn(nullptr);
  }

private:
  BasicBlock *newBlock() { return BasicBlock::Create(function_.getContext(), "", &function_); }

  /// Leaves the function, with the flag set.
  BasicBlock *leave() {
    if (!leave_) {
      leave_ = newBlock();
      IRBuilder<> builder(leave_);
      callBuiltin(builder, kSetUnwinding, builder.getVoidTy(), builder.getTrue());
      if (Type *result = function_.getReturnType(); result->isVoidTy())
        builder.CreateRetVoid();
      else
        builder.CreateRet(Constant::getNullValue(result));
    }
    return leave_;
  }

  /// Selectors only have to agree within one function.
  Value *selectorOf(Value *type) {
    return builder_.getInt32(selectors_.try_emplace(type, selectors_.size() + 1).first->second);
  }

  void lowerCall(CallBase &call) {
    auto *invoke = dyn_cast<InvokeInst>(&call);
    if (call.getIntrinsicID() == Intrinsic::eh_typeid_for) {
      replace(call, selectorOf(call.getArgOperand(0)));
      return;
    }
    if (!unwinders_.mayUnwind(call)) {
      if (invoke)
        changeToCall(invoke);
      return;
    }

    BasicBlock *block = call.getParent();
    BasicBlock *onward =
        invoke ? invoke->getNormalDest() : block->splitBasicBlock(call.getNextNode());
    BasicBlock *pad = invoke ? invoke->getUnwindDest() : leave();
    if (!invoke)
      block->getTerminator()->eraseFromParent();
    const bool certain = isCallTo(call, kUnwind);
    builder_.SetInsertPoint(&call);
    if (certain)
      call.eraseFromParent();
    else if (invoke)
      replace(call, builder_.Insert(createCallMatchingInvoke(invoke)));
    builder_.SetInsertPoint(block);
    Value *unwinding = builder_.getTrue();
    if (!certain)
      unwinding = callBuiltin(builder_, kIsUnwinding, builder_.getInt1Ty(), {});
    builder_.CreateCondBr(unwinding, pad, onward,
                          MDBuilder(function_.getContext()).createUnlikelyBranchWeights());
  }

  Value *catches(Value *type) {
    return builder_.CreateIsNotNull(callByName(builder_, kCatches, builder_.getInt32Ty(), type));
  }

  /// Does the personality routine's work: finds the first clause that applies, or moves on.
  void lowerPad(LandingPadInst &landing) {
    BasicBlock *pad = landing.getParent();
    BasicBlock *handler = pad->splitBasicBlock(&landing);
    pad->getTerminator()->eraseFromParent();
    PHINode *selector = PHINode::Create(builder_.getInt32Ty(), 2, "", handler->begin());
    builder_.SetInsertPoint(pad);
    builder_.SetCurrentDebugLocation(locationOf(landing));
    callBuiltin(builder_, kSetUnwinding, builder_.getVoidTy(), builder_.getFalse());

    const auto enterIf = [&](Value *condition, Value *selected) {
      BasicBlock *next = newBlock();
      selector->addIncoming(selected, builder_.GetInsertBlock());
      builder_.CreateCondBr(condition, handler, next);
      builder_.SetInsertPoint(next);
    };
    Value *anyException = Constant::getNullValue(builder_.getPtrTy());
    for (unsigned index = 0; index < landing.getNumClauses(); ++index) {
      Constant *clause = landing.getClause(index);
      if (landing.isCatch(index)) {
        enterIf(catches(clause), selectorOf(clause));
        continue;
      }
      Value *forbidden = catches(anyException);
      for (Value *permitted : clause->operands())
        forbidden = builder_.CreateAnd(forbidden, builder_.CreateNot(catches(permitted)));
      enterIf(forbidden, ConstantInt::getSigned(builder_.getInt32Ty(), -1));
    }
    if (landing.isCleanup())
      enterIf(catches(anyException), builder_.getInt32(0));
    builder_.CreateBr(leave());

    builder_.SetInsertPoint(&landing);
    builder_.SetCurrentDebugLocation(locationOf(landing));
    Value *pair =
        builder_.CreateInsertValue(Constant::getNullValue(landing.getType()),
                                   callByName(builder_, kRaised, builder_.getPtrTy(), {}), 0);
    replace(landing, builder_.CreateInsertValue(pair, selector, 1));
  }

  Function &function_;
  const Unwinders &unwinders_;
  IRBuilder<> builder_;
  BasicBlock *leave_ = nullptr;
  DenseMap<Value *, uint32_t> selectors_;
};

} // namespace

void lowerUnwinding(Module &module) {
  for (Function *function : definitions(module)) {
    // A function that could only throw now returns.
    function->removeFnAttr(Attribute::NoReturn);
    for (CallBase *call : all<CallBase>(*function))
      call->removeFnAttr(Attribute::NoReturn);
    // A destructor may have thrown and caught meanwhile, so `resume` raises its exception anew.
    for (ResumeInst *resume : all<ResumeInst>(*function)) {
      IRBuilder<> builder(resume);
      builder.SetCurrentDebugLocation(locationOf(*resume));
      callByName(builder, kRaise, builder.getVoidTy(),
                 builder.CreateExtractValue(resume->getValue(), 0));
      builder.CreateUnreachable();
      resume->eraseFromParent();
    }
  }
  const Unwinders unwinders(module);
  for (Function *function : definitions(module))
    FunctionLowering(*function, unwinders).run();
}

} // namespace cheri::compiler
