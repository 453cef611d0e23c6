#include "verifier/verifier.h"

#include "verifier/calls.h"
#include "verifier/vocabulary.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

bool isUndefined(const Value *value) {
  return isa<UndefValue>(value) || (isa<ConstantAggregate, ConstantExpr>(value) &&
                                    any_of(cast<User>(value)->operands(), isUndefined));
}

bool makesPromises(const Instruction &instruction) {
  if (const auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction))
    return is_contained(shuffle->getShuffleMask(), PoisonMaskElem);
  if (const auto *call = dyn_cast<IntrinsicInst>(&instruction);
      call &&
      is_contained({Intrinsic::abs, Intrinsic::ctlz, Intrinsic::cttz}, call->getIntrinsicID()) &&
      !cast<Constant>(call->getArgOperand(1))->isNullValue())
    return true;
  const APInt *amount = nullptr;
  return instruction.hasPoisonGeneratingAnnotations() ||
         (instruction.isShift() &&
          match(instruction.getOperand(1), PatternMatch::m_APInt(amount)) &&
          amount->uge(amount->getBitWidth()));
}

class FunctionVerifier {
public:
  FunctionVerifier(Function &function, Program &program, Execution execution)
      : function_(function), coverage_(function, program, execution), origins_(coverage_, program),
        accesses_(program, coverage_, origins_), calls_(program, coverage_, origins_, accesses_) {}

  void run(std::vector<Rejection> &rejections) {
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function_))
      for (Instruction &instruction : *block)
        if (const StringRef reason = objectionTo(instruction); !reason.empty())
          rejections.push_back({&instruction, reason});
    for (Instruction *user : origins_.trace())
      rejections.push_back({user, "a tag may be forged"});
  }

private:
  StringRef objectionTo(Instruction &instruction) {
    const auto isForeign = [](const Value *value) {
      return value->getType()->isScalableTy() ||
             (value->getType()->isPtrOrPtrVectorTy() && value->getType()->getPointerAddressSpace());
    };
    if (isForeign(&instruction) || any_of(instruction.operands(), isForeign))
      return "a type cannot be checked";
    if (makesPromises(instruction) || any_of(instruction.operands(), isUndefined))
      return "the code generator could drop a check on the strength of a promise";
    if (isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, MemIntrinsic>(instruction))
      return accesses_.allows(instruction) ? "" : "no check covers a memory access";
    if (auto *call = dyn_cast<CallInst>(&instruction))
      return calls_.objectionTo(*call);
    if (auto *choice = dyn_cast<SwitchInst>(&instruction))
      return staysInItsTable(*choice) ? "" : "a switch may jump outside its table";
    if (auto *exit = dyn_cast<ReturnInst>(&instruction))
      return requireTags(*exit) ? "" : "a function does not return its tags";
    const bool isPlain =
        isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, GetElementPtrInst, PHINode,
            SelectInst, FreezeInst, ExtractElementInst, InsertElementInst, ShuffleVectorInst,
            ExtractValueInst, InsertValueInst, FenceInst, BranchInst, UnreachableInst>(instruction);
    return isPlain ? "" : "an instruction is not on the allow-list";
  }

  /// The code generator leaves out the range test of a switch whose default is unreachable.
  bool staysInItsTable(SwitchInst &choice) {
    if (!choice.defaultDestUnreachable() || choice.getNumCases() == 0)
      return true;
    Interval cases{kInfinity, -kInfinity};
    const unsigned bits = Terms::widthOf(*choice.getCondition());
    if (bits > 64)
      return false;
    for (const auto &each : choice.cases())
      cases = {std::min<Integer>(cases.least, each.getCaseValue()->getSExtValue()),
               std::max<Integer>(cases.most, each.getCaseValue()->getSExtValue())};
    Terms &terms = coverage_.terms;
    return cases.most - cases.least + 1 == choice.getNumCases() &&
           coverage_.proverAt(coverage_.placeOf(choice))
               .isNonNegative(cases.most - cases.least -
                              terms.residue(terms.of(choice.getCondition()) - cases.least, bits));
  }

  bool requireTags(ReturnInst &exit) {
    const unsigned tags = isInvoker(function_) ? 1 : countOf(function_, kResultTags);
    const auto *type = dyn_cast<StructType>(function_.getReturnType());
    const unsigned fields = type ? type->getNumElements() : 0;
    for (unsigned field = fields - std::min(tags, fields); field < fields; ++field)
      origins_.require(coverage_.placeOf(exit), exit.getReturnValue(), field);
    return tags <= fields;
  }

  Function &function_;
  Coverage coverage_;
  TagOrigins origins_;
  Accesses accesses_;
  Calls calls_;
};

bool usesRetpolines(const Function &function) {
  const StringRef features = function.getFnAttribute("target-features").getValueAsString();
  return features.ends_with(kRetpolines);
}

} // namespace

std::vector<Rejection> verify(Module &module, Execution execution,
                              function_ref<bool(Function &)> only) {
  std::vector<Rejection> rejections;
  for (GlobalValue &global : module.global_values()) {
    const auto *variable = dyn_cast<GlobalVariable>(&global);
    if (variable ? variable->hasInitializer() && (!variable->isConstant() || global.isThreadLocal())
                 : !isa<Function>(global))
      rejections.push_back({&global, "a global is not a function or a constant"});
  }
  Program program(module);
  for (Function &function : module) {
    if (function.isDeclaration() || (only && !only(function)))
      continue;
    if (!function.hasLocalLinkage() || function.isVarArg() || function.hasPrologueData() ||
        function.hasFnAttribute(Attribute::Naked) ||
        function.getAttributes().hasAttrSomewhere(Attribute::Range) ||
        (isInvoker(function) ? function.arg_size() != 3
                             : countOf(function, kParameterTags) >= function.arg_size()))
      rejections.push_back({&function, "a function does not follow the calling convention"});
    else if (execution == Execution::Speculative && !usesRetpolines(function))
      rejections.push_back({&function, "the targets of a function's jumps may be mispredicted"});
    else
      FunctionVerifier(function, program, execution).run(rejections);
  }
  return rejections;
}

} // namespace cheri::verifier
