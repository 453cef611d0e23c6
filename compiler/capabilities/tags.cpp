#include "capabilities/tags.h"

#include "support/builtins.h"
#include "support/ir.h"
#include "support/objects.h"

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Whether an integer arrived whole from another function, as a handle does. The optimiser makes a
/// cast of such a one out of a union. Its casts of loads are mere copies of pointers, and those of
/// anything else are pointers put together from bytes.
bool arrivesWhole(const Value &integer) {
  if (const auto *part = dyn_cast<ExtractValueInst>(&integer))
    return arrivesWhole(*part->getAggregateOperand());
  return isa<Argument>(integer) || (isa<CallInst>(integer) && !isa<IntrinsicInst>(integer));
}

/// The fields of one structure share the arithmetic. The margins make it safe to start outside, and
/// leave room for the tags of a copy.
Displaced sharedPart(MachineBuilder &builder, Value *pointer) {
  Displaced address(pointer, builder.GetInsertBlock()->getDataLayout());
  if (address.offset % 8 != 0 || std::abs(address.offset) >= verifier::kShadowReach / 8 * 7) {
    address.base = pointer;
    address.offset = 0;
  }
  return address;
}

} // namespace

Value *Tags::of(Slot slot) {
  if (slot.value->getType()->isPointerTy())
    slot.value = provenance_.rootOf(slot.value);
  if (Value *known = tags_.lookup({slot.value, slot.field}))
    return known;
  Value *tag = compute(slot);
  set(slot, tag);
  return tag;
}

Value *Tags::compute(Slot slot) {
  MachineBuilder builder(frame_.body());
  if (auto *function = dyn_cast<Function>(slot.value))
    return builder.getTag(functions_.tagOf(*function));
  if (auto *global = dyn_cast<GlobalVariable>(slot.value))
    return globals_.tagOf(builder, *global);
  if (auto *local = dyn_cast<AllocaInst>(slot.value))
    return frame_.tagOf(*local);
  auto *instruction = dyn_cast<Instruction>(slot.value);
  if (!instruction || !flow_.isNeeded(slot))
    return builder.getTag(0);

  if (isa<LoadInst, AtomicRMWInst>(instruction))
    return ofLoad(*instruction);
  if (isa<IntToPtrInst>(instruction) || isCallTo(*instruction, kCast))
    return ofCast(*instruction);
  if (isa<PHINode>(instruction)) {
    PHINode *tag = PHINode::Create(builder.tagType(), 2, "tag", instruction->getIterator());
    incompletePhis_.emplace_back(slot, tag);
    return tag;
  }

  SmallVector<Value *, 2> sources;
  for (const Slot source : tagSources(slot))
    sources.push_back(of(source));
  if (sources.size() < 2 || sources[0] == sources[1])
    return sources.empty() ? builder.getTag(0) : sources[0];
  builder.SetInsertPoint(instruction);
  if (auto *select = dyn_cast<SelectInst>(instruction))
    return builder.CreateSelect(select->getCondition(), sources[0], sources[1], "tag", select);
  return builder.CreateSelect(builder.CreateIsNotNull(sources[0]), sources[0], sources[1], "tag");
}

Value *Tags::ofLoad(Instruction &load) {
  of(load.getOperand(0));
  MachineBuilder builder(load.getNextNode());
  builder.SetCurrentDebugLocation(load.getDebugLoc());
  return read(builder, load);
}

Value *Tags::read(MachineBuilder &builder, Instruction &load) {
  Value *shadow = shadowOf(builder, load.getOperand(0), !load.getType()->isPointerTy());
  LoadInst *tag = builder.CreateLoad(builder.getInt32Ty(), shadow, load.isVolatile());
  setSpace(*tag, Space::Shadow);
  return builder.widenTag(tag);
}

Value *Tags::ofCast(Instruction &cast) {
  Value *integer = cast.getOperand(0);
  MachineBuilder builder(&cast);
  if (!integer->getType()->isIntegerTy(64))
    return builder.getTag(0);
  Value *tag = of(integer);
  const bool isExplicit = isCallTo(cast, kCast);
  if (!isExplicit && !arrivesWhole(*integer))
    return tag;

  builder.SetInsertPoint(&cast);
  Value *unknown = isExplicit && flow_.isDoubtful(integer)
                       ? builder.CreateOr(builder.isBelowBase(tag, integer),
                                          builder.isPastEnd(tag, builder.offset(integer, 1), false))
                       : builder.CreateIsNull(tag);
  BasicBlock *known = cast.getParent();
  builder.enterUnlikely(unknown);
  Value *found = builder.widenTag(builder.callHelper(
      offsetof(abi::Context, lookUp), builder.getInt32Ty(), {integer, builder.narrowTag(tag)}));
  PHINode *result = PHINode::Create(tag->getType(), 2, "tag", cast.getIterator());
  result->addIncoming(tag, known);
  result->addIncoming(found, builder.GetInsertBlock());
  return result;
}

bool Tags::isStatic(Value *pointer) const {
  return isa<GlobalVariable, AllocaInst>(provenance_.rootOf(pointer));
}

bool Tags::isSharedConstant(Value *pointer) const {
  auto *global = dyn_cast<GlobalVariable>(provenance_.rootOf(pointer));
  return global && globals_.isShared(*global);
}

Value *Tags::holdsTags(MachineBuilder &builder, Value *pointer) {
  return isStatic(pointer) ? builder.getInt1(!isSharedConstant(pointer))
                           : builder.holdsTags(of(pointer));
}

Value *Tags::acceptsTags(MachineBuilder &builder, Value *pointer) {
  return isStatic(pointer) ? holdsTags(builder, pointer) : builder.acceptsTags(of(pointer));
}

Value *Tags::shadowOf(MachineBuilder &builder, Value *pointer, bool isOftenData) {
  if (isSharedConstant(pointer))
    return builder.load(offsetof(abi::Context, shadow), builder.getPtrTy());
  const Displaced address = sharedPart(builder, pointer);
  if (auto *local = dyn_cast<AllocaInst>(address.base))
    if (Value *inFrame = frame_.shadowOf(builder, *local, address.offset))
      return inFrame;
  return builder.offset(isStatic(pointer)
                            ? builder.shadowInRegion(address.base)
                            : builder.findShadow(of(pointer), address.base, isOftenData),
                        address.offset / 2);
}

void Tags::write(MachineBuilder &builder, Value *pointer, int64_t offset, Value *tags,
                 bool isOftenData, bool isVolatile) {
  if (!isStatic(pointer)) {
    const Displaced address = sharedPart(builder, pointer);
    builder.storeTags(of(pointer), address.base, address.offset + offset, tags, isOftenData);
  } else if (!isSharedConstant(pointer)) {
    Value *shadow = builder.offset(shadowOf(builder, pointer, isOftenData), offset / 2);
    setSpace(*builder.CreateAlignedStore(tags, shadow, Align::Of<abi::Tag>(), isVolatile),
             Space::Shadow);
  }
}

void Tags::finish() {
  while (!incompletePhis_.empty()) {
    const auto [slot, tag] = incompletePhis_.pop_back_val();
    auto *phi = cast<PHINode>(slot.value);
    for (const Use &incoming : phi->incoming_values()) {
      Value *source = of({incoming, slot.field});
      tag->addIncoming(source, phi->getIncomingBlock(incoming));
    }
  }
}

} // namespace cheri::compiler
