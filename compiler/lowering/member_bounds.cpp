#include "lowering/member_bounds.h"

#include "lowering/machine_call.h"
#include "support/builtins.h"
#include "support/ir.h"
#include "support/member_note.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// `void (ptr name, i64 length, i64 offset, i64 size, i64 isStore)`: faults.
constexpr StringLiteral kOutsideMember = "cheri.outside_member";

enum MarkOperand : uint8_t { Address, Length, Name, Narrows };

/// A call of another shape is left to be refused as undefined.
bool isMark(const Value &value) {
  if (!isa<CallInst>(value) || !isCallTo(value, kMember))
    return false;
  LLVMContext &context = value.getContext();
  Type *pointer = PointerType::getUnqual(context);
  return cast<CallInst>(value).getFunctionType() ==
         FunctionType::get(pointer,
                           {pointer, Type::getInt64Ty(context), pointer, Type::getInt1Ty(context)},
                           /*isVarArg=*/false);
}

SmallVector<CallInst *> marksIn(Function &function) {
  if (!function.getParent()->getFunction(kMember))
    return {};
  SmallVector<CallInst *> marks = all<CallInst>(function);
  erase_if(marks, [](const CallInst *call) { return !isMark(*call); });
  return marks;
}

/// Marks must not merge or move: what is narrowed from a local ends with that life of the local.
void describeMarks(Function &declaration) {
  declaration.setOnlyAccessesInaccessibleMemory();
  declaration.setDoesNotThrow();
  declaration.setWillReturn();
  declaration.addFnAttr(Attribute::NoMerge);
}

struct Access {
  Value *size;
  bool isStore;
};

std::optional<Access> accessThrough(const Use &use) {
  auto *user = cast<Instruction>(use.getUser());
  const auto of = [&](const Value *value, bool isStore) {
    return Access{ConstantInt::get(Type::getInt64Ty(user->getContext()),
                                   user->getDataLayout().getTypeStoreSize(value->getType())),
                  isStore};
  };
  if (isa<LoadInst>(user))
    return of(user, false);
  if (isa<StoreInst>(user) && use.getOperandNo() == 1)
    return of(user->getOperand(0), true);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(user) && use.getOperandNo() == 0)
    return of(user->getOperand(1), true);
  if (auto *block = dyn_cast<MemIntrinsic>(user))
    return Access{block->getLength(), use.getOperandNo() == 0};
  return std::nullopt;
}

bool needsOnlyAddress(const User &user) {
  return isa<ICmpInst>(user) ||
         (isa<PtrToIntInst>(user) && all_of(user.users(), [&](const User *next) {
            const auto *difference = dyn_cast<SubOperator>(next);
            return difference && isa<PtrToIntOperator>(difference->getOperand(1));
          }));
}

void check(CallInst &mark, Value *offset, const Access &access, Instruction &before) {
  IRBuilder<> builder(&before);
  Value *length = mark.getArgOperand(Length);
  Value *size = builder.CreateZExtOrTrunc(access.size, builder.getInt64Ty());
  Value *outside = builder.CreateAnd(
      builder.CreateOr(builder.CreateICmpUGT(size, length),
                       builder.CreateICmpUGT(offset, builder.CreateSub(length, size))),
      builder.CreateIsNotNull(size));
  if (auto *known = dyn_cast<Constant>(outside); known && known->isNullValue())
    return;
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(outside, &before, /*Unreachable=*/true));
  CallInst *fault = callByName(
      builder, kOutsideMember, builder.getVoidTy(),
      {mark.getArgOperand(Name), length, offset, size, builder.getInt64(access.isStore)});
  for (const auto attribute :
       {Attribute::NoReturn, Attribute::NoUnwind, Attribute::Cold, Attribute::NoMerge})
    fault->getCalledFunction()->addFnAttr(attribute);
  fault->addFnAttr(Attribute::get(mark.getContext(), "call-inline-cost", "0"));
}

/// Moves the uses of `pointer` that need no narrowed capability over to the unmarked address.
/// `steps` lead from `mark` to `pointer`.
bool bypass(CallInst &mark, Instruction &pointer, SmallVector<GetElementPtrInst *, 4> steps) {
  bool changed = false;
  for (Use *use : to_vector(make_pointer_range(pointer.uses()))) {
    auto *user = cast<Instruction>(use->getUser());
    if (auto *step = dyn_cast<GetElementPtrInst>(user); step && step->getType()->isPointerTy()) {
      steps.push_back(step);
      changed |= bypass(mark, *step, steps);
      steps.pop_back();
      continue;
    }
    const std::optional<Access> access = accessThrough(*use);
    if (!access && !needsOnlyAddress(*user))
      continue;
    IRBuilder<> builder(user);
    Value *offset = nullptr;
    for (GetElementPtrInst *step : steps) {
      Value *more = emitGEPOffset(&builder, user->getDataLayout(), step, /*NoAssumptions=*/true);
      offset = offset ? builder.CreateAdd(offset, more) : more;
    }
    Value *member = mark.getArgOperand(Address);
    use->set(offset ? builder.CreatePtrAdd(member, offset) : member);
    if (access)
      check(mark, offset ? offset : builder.getInt64(0), *access, *user);
    changed = true;
  }
  if (!pointer.use_empty())
    return changed;
  pointer.eraseFromParent();
  return true;
}

} // namespace

void exemptContainedMembers(Module &module) {
  const NamedMDNode *notes = module.getNamedMetadata("llvm.dependent-libraries");
  if (!notes)
    return;
  StringSet<> exempt;
  for (const MDNode *note : notes->operands())
    for (const MDOperand &operand : note->operands())
      if (const auto *text = dyn_cast_or_null<MDString>(operand))
        if (StringRef name = text->getString(); name.consume_front(kContainerPrefix))
          exempt.insert(name);
  for (Function *function : definitions(module))
    for (CallInst *mark : marksIn(*function))
      if (StringRef name;
          getConstantStringInfo(mark->getArgOperand(Name), name) && exempt.contains(name))
        replace(*mark, mark->getArgOperand(Address));
}

bool checkMemberAccesses(Function &function) {
  bool changed = false;
  // The accesses of an inner member become those of the member that holds it.
  for (bool progress = true; std::exchange(progress, false); changed |= progress) {
    const SmallVector<CallInst *> marks = marksIn(function);
    for (CallInst *mark : reverse(marks)) {
      describeMarks(*mark->getCalledFunction());
      mark->addFnAttr(Attribute::get(mark->getContext(), "call-inline-cost", "0"));
      progress |= bypass(*mark, *mark, {});
    }
  }
  return changed;
}

void narrowMembers(Module &module) {
  for (Function *function : definitions(module)) {
    checkMemberAccesses(*function);
    for (CallInst *mark : marksIn(*function)) {
      Value *address = mark->getArgOperand(Address);
      const auto *narrows = dyn_cast<ConstantInt>(mark->getArgOperand(Narrows));
      IRBuilder<> builder(mark);
      replace(*mark, narrows && narrows->isOne()
                         ? callMachine(builder, kHostPointer, mark->getType(),
                                       CHERI_MACHINE_NARROW_TO_MEMBER,
                                       {address, mark->getArgOperand(Length)})
                         : address);
    }
  }
  if (Function *outside = module.getFunction(kOutsideMember))
    for (User *user : make_early_inc_range(outside->users())) {
      auto &fault = cast<CallInst>(*user);
      IRBuilder<> builder(&fault);
      callMachine(builder, kHost, Type::getInt64Ty(module.getContext()),
                  CHERI_MACHINE_OUTSIDE_MEMBER, SmallVector<Value *>(fault.args()));
      fault.eraseFromParent();
    }
}

} // namespace cheri::compiler
