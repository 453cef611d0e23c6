#include "lowering/lowering.h"
#include "support/ir.h"

#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Code generation believes that the spare bits of a type such as `i1` are zero in memory.
Type *paddedType(Type *type, const DataLayout &layout) {
  return type->isAggregateType() || layout.typeSizeEqualsStoreSize(type)
             ? type
             : IntegerType::get(type->getContext(), layout.getTypeStoreSizeInBits(type));
}

/// Calls `visit(index, address, alignment)` for each member of the aggregate at `address`.
void forEachMember(IRBuilder<> &builder, Type *type, Value *address, Align alignment,
                   function_ref<void(unsigned, Value *, Align)> visit) {
  const DataLayout &layout = builder.GetInsertBlock()->getDataLayout();
  const uint64_t count =
      type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
  for (unsigned index = 0; index < count; ++index) {
    const uint64_t offset =
        layout.getIndexedOffsetInType(type, {builder.getInt32(0), builder.getInt32(index)});
    visit(index, builder.CreateConstGEP1_64(builder.getInt8Ty(), address, offset),
          commonAlignment(alignment, offset));
  }
}

Value *load(IRBuilder<> &builder, Type *type, Value *address, Align alignment, bool isVolatile) {
  const DataLayout &layout = builder.GetInsertBlock()->getDataLayout();
  if (type->isAggregateType()) {
    Value *whole = Constant::getNullValue(type);
    forEachMember(builder, type, address, alignment, [&](unsigned index, Value *at, Align aligned) {
      Type *member = ExtractValueInst::getIndexedType(type, index);
      whole =
          builder.CreateInsertValue(whole, load(builder, member, at, aligned, isVolatile), index);
    });
    return whole;
  }
  Value *bytes =
      builder.CreateAlignedLoad(paddedType(type, layout), address, alignment, isVolatile);
  if (bytes->getType() == type)
    return bytes;
  return builder.CreateBitCast(
      builder.CreateTrunc(bytes, builder.getIntNTy(layout.getTypeSizeInBits(type))), type);
}

void store(IRBuilder<> &builder, Value *value, Value *address, Align alignment, bool isVolatile) {
  if (!value->getType()->isAggregateType()) {
    builder.CreateAlignedStore(value, address, alignment, isVolatile);
    return;
  }
  forEachMember(builder, value->getType(), address, alignment,
                [&](unsigned index, Value *at, Align aligned) {
                  store(builder, builder.CreateExtractValue(value, index), at, aligned, isVolatile);
                });
}

void normaliseAccesses(Function &function) {
  for (LoadInst *access : all<LoadInst>(function)) {
    Type *type = access->getType();
    if (!type->isAggregateType() && paddedType(type, function.getDataLayout()) == type)
      continue;
    IRBuilder<> builder(access);
    replace(*access, load(builder, type, access->getPointerOperand(), access->getAlign(),
                          access->isVolatile()));
  }
  for (StoreInst *access : all<StoreInst>(function)) {
    if (!access->getValueOperand()->getType()->isAggregateType())
      continue;
    IRBuilder<> builder(access);
    store(builder, access->getValueOperand(), access->getPointerOperand(), access->getAlign(),
          access->isVolatile());
    access->eraseFromParent();
  }
}

/// A copy of two pointers may have become the move of one 128-bit integer, which has no tags.
void splitWideCopies(Function &function) {
  for (LoadInst *whole : all<LoadInst>(function)) {
    if (!whole->getType()->isIntegerTy(128) || whole->isAtomic() ||
        !all_of(whole->users(), [](const User *user) {
          return isa<StoreInst>(user) && !cast<StoreInst>(user)->isAtomic();
        }))
      continue;
    IRBuilder<> builder(whole);
    Value *halves = load(builder, StructType::get(builder.getInt64Ty(), builder.getInt64Ty()),
                         whole->getPointerOperand(), whole->getAlign(), whole->isVolatile());
    for (User *user : make_early_inc_range(whole->users()))
      user->setOperand(0, halves);
    whole->eraseFromParent();
  }
}

} // namespace

void normalise(Module &module) {
  for (Function *function : definitions(module)) {
    removeUnreachableBlocks(*function);
    splitWideCopies(*function);
    normaliseAccesses(*function);
  }
  SmallVector<Constant *> globals;
  for (GlobalObject &global : module.global_objects())
    globals.push_back(&global);
  convertUsersOfConstantsToInstructions(globals);
}

} // namespace cheri::compiler
