#include "capabilities/function_table.h"

#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Pointers and 64-bit integers travel alike, and C programs mix them in function types.
Type *canonical(Type *type) {
  if (auto *structure = dyn_cast<StructType>(type))
    return StructType::get(type->getContext(), map_to_vector(type->subtypes(), canonical),
                           structure->isPacked());
  return type->isPointerTy() ? Type::getInt64Ty(type->getContext()) : type;
}

FunctionType *canonicalType(FunctionType *type) {
  return FunctionType::get(canonical(type->getReturnType()),
                           map_to_vector(type->params(), canonical), false);
}

/// C programs also pass arguments that a callee does not take, ignore its result, or start a thread
/// at a function that has none.
bool canStandIn(FunctionType *callee, FunctionType *call) {
  if (callee->getReturnType()->isVoidTy() && callee->params() == call->params())
    return callee != call;
  return callee != call && callee->params() == call->params().take_front(callee->getNumParams()) &&
         (call->getReturnType()->isVoidTy() || call->getReturnType() == callee->getReturnType());
}

char letterOf(const Type *type) {
  switch (type->getTypeID()) {
  case Type::VoidTyID:
    return 'v';
  case Type::PointerTyID:
    return 'p';
  case Type::FloatTyID:
    return 'f';
  case Type::DoubleTyID:
    return 'd';
  default:
    for (const auto &[bits, letter] :
         {std::pair{1, 'z'}, {8, 'b'}, {16, 's'}, {32, 'i'}, {64, 'l'}})
      if (type->isIntegerTy(bits))
        return letter;
    return '?';
  }
}

} // namespace

bool isExported(const GlobalValue &function) {
  return !function.hasLocalLinkage() &&
         any_of(std::array{"Java_", "JNI_OnLoad", "JNI_OnUnload", "__cheri_entry_"},
                [&](StringRef prefix) { return function.getName().starts_with(prefix); });
}

FunctionTable::FunctionTable(Module &module) : module_(module) {
  for (Function *function : definitions(module)) {
    function->removeDeadConstantUsers();
    if (isExported(*function) || function->hasAddressTaken())
      groups_[canonicalType(function->getFunctionType())].functions.push_back(function);
  }
  SmallVector<Constant *> code;
  for (Group &group : make_second_range(groups_)) {
    group.first = code.size();
    for (Function *function : group.functions) {
      tags_[function] = abi::kFirstStaticTag + code.size() * abi::kTagStride;
      code.push_back(function);
    }
  }
  auto *type = ArrayType::get(PointerType::getUnqual(module.getContext()), code.size());
  code_ = TableWriter(module).define(ConstantArray::get(type, code), "cheri.code");
}

abi::Tag FunctionTable::endTag() const {
  return abi::kFirstStaticTag + tags_.size() * abi::kTagStride;
}

std::pair<Value *, Value *> FunctionTable::match(MachineBuilder &builder, const Group &group,
                                                 Value *pointer, Value *tag) {
  // A tag of another group picks this group's first function, and then fails the first test.
  Value *place =
      builder.CreateSub(tag, builder.getTag(abi::kFirstStaticTag + group.first * abi::kTagStride));
  Value *inGroup =
      builder.CreateICmpULT(place, builder.getTag(group.functions.size() * abi::kTagStride));
  Value *index = builder.CreateLShr(builder.CreateSelect(inGroup, place, builder.getTag(0)),
                                    Log2_32(abi::kTagStride));
  Value *code = builder.CreateLoad(
      builder.getPtrTy(),
      builder.CreateGEP(builder.getPtrTy(), builder.offset(code_, group.first * sizeof(void *)),
                        index));
  return {builder.CreateAnd(inGroup, builder.CreateICmpEQ(code, pointer)), code};
}

Value *FunctionTable::resolve(MachineBuilder &builder, FunctionType *type, Value *pointer,
                              Value *tag, ClassTables &tables) {
  type = canonicalType(type);
  Value *matches = builder.getFalse();
  Value *code = Constant::getNullValue(builder.getPtrTy());
  if (const auto *exact = groups_.find(type); exact != groups_.end())
    std::tie(matches, code) = match(builder, exact->second, pointer, tag);
  if (none_of(make_first_range(groups_),
              [&](FunctionType *other) { return canStandIn(other, type); })) {
    builder.faultIf(builder.CreateNot(matches),
                    tables.addSite(abi::Check::Call, builder.getCurrentDebugLocation()), pointer,
                    tag);
    return code;
  }

  BasicBlock *exactly = builder.GetInsertBlock();
  Instruction *next = &*builder.GetInsertPoint();
  builder.enterUnlikely(builder.CreateNot(matches));
  builder.storeWord(offsetof(abi::Context, callee), pointer, tag);
  PHINode *target = PHINode::Create(builder.getPtrTy(), 2, "", next->getIterator());
  target->addIncoming(code, exactly);
  target->addIncoming(adapterFor(type, tables), builder.GetInsertBlock());
  builder.SetInsertPoint(next);
  return target;
}

/// Makes the function that takes a call of `type` to `Context::callee`, whose type differs.
Function *FunctionTable::adapterFor(FunctionType *type, ClassTables &tables) {
  Function *&adapter = adapters_[type];
  if (adapter)
    return adapter;
  const Signature signature(type);
  adapter = signature.declare(module_, "cheri.adapter");
  const auto newBlock = [&] { return BasicBlock::Create(module_.getContext(), "", adapter); };
  MachineBuilder builder(newBlock());
  Instruction *start = builder.CreateUnreachable();
  builder.SetInsertPoint(start);
  builder.checkNativeStack(tables.addSite(abi::Check::NativeStack, nullptr));
  builder.SetInsertPoint(start->getParent());
  start->eraseFromParent();
  const size_t callee = offsetof(abi::Context, callee);
  Value *pointer = builder.load(callee + offsetof(abi::Word, value), builder.getPtrTy());
  Value *tag =
      builder.widenTag(builder.load(callee + offsetof(abi::Word, tag), builder.getInt32Ty()));

  for (const auto &[otherType, group] : groups_) {
    if (!canStandIn(otherType, type))
      continue;
    const auto [matches, code] = match(builder, group, pointer, tag);
    BasicBlock *found = newBlock();
    BasicBlock *otherwise = newBlock();
    builder.CreateCondBr(matches, found, otherwise);
    builder.SetInsertPoint(found);
    const Signature other(otherType);
    const auto arguments =
        map_to_vector(seq(otherType->getNumParams()), [&](unsigned index) -> Value * {
          return Signature::parameter(*adapter, index);
        });
    const auto tags = map_to_vector(other.taggedParameters(), [&](unsigned index) {
      return signature.parameterTag(*adapter, index);
    });
    CallInst *call = other.call(builder, code, builder.table(), arguments, tags);
    if (type->getReturnType()->isVoidTy())
      builder.CreateRetVoid();
    else
      builder.CreateRet(call->getType()->isVoidTy()
                            ? static_cast<Value *>(Constant::getNullValue(adapter->getReturnType()))
                            : call);
    builder.SetInsertPoint(otherwise);
  }
  builder.fault(tables.addSite(abi::Check::Call, nullptr), pointer, tag);
  builder.CreateUnreachable();
  return adapter;
}

/// Makes the `abi::Invoker` of `type`.
Function *FunctionTable::invokerFor(FunctionType *type, ClassTables &tables) {
  Function *&invoker = invokers_[type];
  if (invoker)
    return invoker;
  MachineBuilder builder(module_.getContext());
  Type *pointer = builder.getPtrTy();
  auto *word = StructType::get(builder.getInt64Ty(), builder.getInt32Ty());
  invoker = Function::Create(FunctionType::get(word, {pointer, pointer, pointer}, false),
                             GlobalValue::InternalLinkage, "cheri.invoker", module_);
  builder.SetInsertPoint(BasicBlock::Create(module_.getContext(), "", invoker));
  builder.useContext(invoker->getArg(0));

  const auto field = [&](unsigned index, unsigned member) {
    return builder.CreateLoad(word->getElementType(member),
                              builder.CreateConstGEP2_32(word, invoker->getArg(2), index, member));
  };
  const Signature signature(type);
  const auto arguments = map_to_vector(seq(type->getNumParams()), [&](unsigned index) {
    return builder.fromWord(field(index, 0), type->getParamType(index));
  });
  const auto tags = map_to_vector(signature.taggedParameters(), [&](unsigned index) {
    return builder.widenTag(field(index, 1));
  });
  const Signature::Result result = signature.unpack(
      builder, *signature.call(builder, invoker->getArg(1), builder.table(), arguments, tags));
  std::array<Value *, 2> parts{
      type->getReturnType()->isVoidTy() ? builder.getInt64(0) : builder.toWord(result.value),
      result.tags.empty() ? builder.getInt32(0) : builder.narrowTag(result.tags.front())};
  builder.SetInsertPoint(builder.CreateAggregateRet(parts.data(), parts.size()));
  const size_t unwinding = offsetof(abi::Context, unwinding);
  builder.enterUnlikely(builder.CreateIsNotNull(builder.load(unwinding, builder.getInt64Ty())),
                        /*returns=*/false);
  // The C++ runtime, if there is one, can say more about an exception that nothing caught.
  if (Function *uncaught = module_.getFunction("__cheri_entry_uncaught");
      uncaught && contains(*uncaught) && uncaught->arg_empty()) {
    builder.store(unwinding, builder.getInt64(0));
    Signature(uncaught->getFunctionType()).call(builder, uncaught, builder.table(), {}, {});
  }
  builder.fault(tables.addSite(abi::Check::Unwind, nullptr));
  return invoker;
}

Constant *FunctionTable::write(TableWriter &writer, ClassTables &tables) {
  SmallVector<Constant *> entries;
  for (const auto &[type, group] : groups_) {
    for (Function *function : group.functions) {
      std::string letters;
      for (const Type *part : function->getFunctionType()->subtypes())
        letters += letterOf(part);
      Constant *invoker = StringRef(letters).contains('?')
                              ? Constant::getNullValue(function->getType())
                              : invokerFor(type, tables);
      entries.push_back(writer.record<abi::Function>(
          {function, invoker, writer.string(function->getName()), writer.string(letters),
           writer.integer(isExported(*function))}));
    }
  }
  return writer.table(entries);
}

} // namespace cheri::compiler
