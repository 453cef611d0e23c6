#include "verifier/program.h"

#include "cheri/abi.h"
#include "verifier/vocabulary.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>

using namespace llvm;

namespace cheri::verifier {

bool isInvoker(const Function &function) {
  return !function.hasParamAttribute(0, Attribute::SwiftSelf);
}

namespace {

std::optional<APInt> offsetFrom(const Value &base, const Value &pointer, const DataLayout &layout,
                                unsigned depth) {
  APInt offset(64, 0);
  const Value *start = pointer.stripAndAccumulateConstantOffsets(layout, offset, true);
  if (start == &base)
    return offset;
  const auto *phi = dyn_cast<PHINode>(start);
  if (!phi || depth == 0)
    return std::nullopt;
  std::optional<APInt> agreed;
  for (const Value *incoming : phi->incoming_values()) {
    const std::optional<APInt> each = offsetFrom(base, *incoming, layout, depth - 1);
    if (!each || (agreed && agreed != each))
      return std::nullopt;
    agreed = each;
  }
  return agreed ? std::optional(*agreed + offset) : std::nullopt;
}

} // namespace

std::optional<size_t> contextMember(const Value &pointer, const Function &function) {
  const std::optional<APInt> offset =
      offsetFrom(*function.getArg(0), pointer, function.getDataLayout(), /*depth=*/3);
  if (!offset)
    return std::nullopt;
  const size_t member = offset->getZExtValue() + (isInvoker(function) ? 0 : abi::kTableOffset);
  return member < sizeof(abi::Context) ? std::optional(member) : std::nullopt;
}

std::optional<size_t> loadedMember(const Value &value) {
  const auto *load = dyn_cast<LoadInst>(&value);
  const std::optional<size_t> member =
      load ? contextMember(*load->getPointerOperand(), *load->getFunction()) : std::nullopt;
  if (!member || !load->getType()->isIntOrPtrTy())
    return std::nullopt;
  const bool isTag = is_contained({offsetof(abi::Context, localTagBias),
                                   offsetof(abi::Context, firstThreadLocalTag),
                                   offsetof(abi::Context, callee.tag)},
                                  *member);
  const size_t size = isTag ? sizeof(abi::Tag) : sizeof(uint64_t);
  const bool isWhole =
      load->getDataLayout().getTypeSizeInBits(load->getType()) == 8 * size && *member % size == 0;
  return isWhole ? member : std::nullopt;
}

bool isService(size_t member) {
  return member - offsetof(abi::Context, services) < sizeof(abi::Context::services);
}

unsigned countOf(const Function &function, StringRef attribute) {
  return function.getFnAttributeAsParsedInteger(attribute);
}

bool isAlike(const Type *left, const Type *right) {
  const auto isWord = [](const Type *type) { return type->isPointerTy() || type->isIntegerTy(64); };
  if (left == right || (isWord(left) && isWord(right)))
    return true;
  return left->getTypeID() == right->getTypeID() && (left->isStructTy() || left->isFunctionTy()) &&
         equal(left->subtypes(), right->subtypes(),
               [](const Type *one, const Type *other) { return isAlike(one, other); });
}

bool isAlike(const Function &left, const Function &right) {
  return !left.isDeclaration() && !right.isDeclaration() && !isInvoker(left) && !isInvoker(right) &&
         left.getCallingConv() == right.getCallingConv() &&
         isAlike(left.getFunctionType(), right.getFunctionType()) &&
         countOf(left, kParameterTags) == countOf(right, kParameterTags) &&
         countOf(left, kResultTags) == countOf(right, kResultTags);
}

Program::Program(Module &module) : module_(module) {
  Type *pointer = PointerType::getUnqual(module.getContext());
  const auto *table = cast<GlobalVariable>(read(pointer, offsetof(abi::Class, functions)));
  for (const Value *row : table->getInitializer()->operands()) {
    auto *code = cast<Function>(cast<User>(row)->getOperand(0));
    Function *&first =
        invoked_.try_emplace(dyn_cast<Function>(cast<User>(row)->getOperand(1)), code)
            .first->second;
    if (first && !isAlike(*first, *code))
      first = nullptr;
  }

  SmallVector<const Function *> pending;
  for (const Function &function : module)
    if (any_of(instructions(function), [&](const Instruction &each) { return callsOut(each); }))
      pending.push_back(&function);
  while (!pending.empty())
    if (const Function *function = pending.pop_back_val(); callers_.insert(function).second)
      for (const User *user : function->users())
        if (const auto *call = dyn_cast<CallBase>(user);
            call && call->getCalledOperand() == function)
          pending.push_back(call->getFunction());
}

Constant *Program::read(Type *type, size_t member) const {
  return ConstantFoldLoadFromConst(module_.getNamedGlobal(abi::kClassSymbol)->getInitializer(),
                                   type, APInt(64, member), module_.getDataLayout());
}

uint64_t Program::number(size_t member) const {
  return cast<ConstantInt>(read(Type::getInt64Ty(module_.getContext()), member))->getZExtValue();
}

bool Program::callsOut(const Instruction &instruction) const {
  const auto *call = dyn_cast<CallBase>(&instruction);
  if (!call || call->isInlineAsm())
    return false;
  if (const auto *callee = dyn_cast<Function>(call->getCalledOperand()))
    return callers_.contains(callee);
  const std::optional<size_t> member = loadedMember(*call->getCalledOperand());
  return !member || isService(*member);
}

unsigned Program::endOfRun(const Constant &array, unsigned index) {
  const auto [known, isNew] = runs_.try_emplace({&array, index}, index);
  const auto at = [&](unsigned place) {
    return dyn_cast_if_present<Function>(array.getAggregateElement(place));
  };
  while (isNew && at(known->second) && isAlike(*at(index), *at(known->second)))
    ++known->second;
  return known->second;
}

} // namespace cheri::verifier
