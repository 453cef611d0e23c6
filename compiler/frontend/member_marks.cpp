#include "frontend/frontend.h"
#include "support/ir.h"
#include "support/member_note.h"

#include <llvm/Analysis/ValueTracking.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// A negative count is none, and one that is too large to multiply is as large as any object.
Value *countedLength(IRBuilder<> &builder, Value *member, const MemberNote &note) {
  const unsigned shift = note.countOffset & 7;
  Value *bytes = builder.CreateAlignedLoad(
      builder.getIntNTy(alignTo(shift + note.countWidth, 8)),
      builder.CreateConstGEP1_64(builder.getInt8Ty(), member, note.countOffset >> 3), Align());
  Value *count =
      builder.CreateTrunc(builder.CreateLShr(bytes, shift), builder.getIntNTy(note.countWidth));
  if (note.countIsSigned)
    count = builder.CreateBinaryIntrinsic(Intrinsic::smax, count,
                                          Constant::getNullValue(count->getType()));
  count = builder.CreateBinaryIntrinsic(
      Intrinsic::umin, builder.CreateZExtOrTrunc(count, builder.getInt64Ty()),
      builder.getInt64(INT64_MAX / std::max<uint64_t>(note.size, 1)));
  return builder.CreateMul(count, builder.getInt64(note.size));
}

/// The count is read as late as possible, so that `s->items[s->count++]` sees the new one.
void mark(Use &use, Value *member, const MemberNote &note, Value *name) {
  auto *place = cast<Instruction>(use.getUser());
  IRBuilder<> builder(isa<PHINode>(place) ? cast<Instruction>(use)->getNextNode() : place);
  Value *length =
      note.countWidth != 0 ? countedLength(builder, member, note) : builder.getInt64(note.size);
  Type *pointer = builder.getPtrTy();
  // A counted pointer is not narrowed, because `free` takes only the whole block.
  use = builder.CreateCall(place->getModule()->getOrInsertFunction(kMember, pointer, pointer,
                                                                   length->getType(), pointer,
                                                                   builder.getInt1Ty()),
                           {use, length, name, builder.getInt1(!note.isPointer)});
}

} // namespace

void markMembers(Function &function) {
  for (IntrinsicInst *call : all<IntrinsicInst>(function)) {
    StringRef text;
    if (call->getIntrinsicID() != Intrinsic::ptr_annotation ||
        call->getType() != PointerType::getUnqual(function.getContext()) ||
        !getConstantStringInfo(call->getArgOperand(1), text))
      continue;
    const std::optional<MemberNote> note = MemberNote::parse(text);
    // A path from null is `offsetof`, written out.
    if (!note || isa<ConstantPointerNull>(getUnderlyingObject(call->getArgOperand(0))))
      continue;
    SmallVector<Use *> uses;
    for (Use &use : call->uses())
      if (!note->isPointer)
        uses.push_back(&use);
      else if (isa<LoadInst>(use.getUser()) && use.getUser()->getType() == call->getType())
        append_range(uses, make_pointer_range(use.getUser()->uses()));

    const std::string symbol = (kMember + "." + note->name).str();
    GlobalVariable *name = function.getParent()->getNamedGlobal(symbol);
    if (!name)
      name = IRBuilder<>(call).CreateGlobalString(note->name, symbol);
    for (Use *use : uses)
      mark(*use, call->getArgOperand(0), *note, name);
  }
}

} // namespace cheri::compiler
