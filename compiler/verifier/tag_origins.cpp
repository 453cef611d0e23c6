#include "verifier/tag_origins.h"

#include "cheri/abi.h"
#include "verifier/vocabulary.h"

using namespace llvm;

namespace cheri::verifier {
namespace {

constexpr unsigned kTagBits = 8 * sizeof(abi::Tag);

} // namespace

void TagOrigins::require(Place place, Value *value, unsigned field) {
  if (value->getType()->isIntOrPtrTy())
    require(place, terms_.of(value), Terms::widthOf(*value));
  else
    pending_.push_back({place, value, field, 0, 0});
}

void TagOrigins::require(Place place, const Polynomial &form, unsigned bits) {
  pending_.push_back({place, nullptr, 0, form, bits});
}

SmallVector<Instruction *> TagOrigins::trace() {
  SmallVector<Instruction *> failures;
  for (; !pending_.empty(); pending_.pop_front())
    if (!meets(pending_.front()))
      failures.push_back(pending_.front().place.instruction);
  return failures;
}

bool TagOrigins::meets(const Requirement &requirement) {
  const auto &[place, whole, field, form, bits] = requirement;
  if (whole)
    return comesFromSources(*whole, field);
  if (form.isZero())
    return true;
  if (bits != kTagBits && bits != 64)
    return false;

  const Polynomial exact = terms_.residue(form, bits);
  // The value itself, or its low half.
  const Polynomial low = terms_.reduce(form, kTagBits);
  const bool isCopy =
      terms_.valueOf(low) && (exact == low || exact == terms_.residue(low, kTagBits));
  const Integer statics = abi::kFirstStaticTag / abi::kTagStride +
                          program_.number(offsetof(abi::Class, functions.size)) +
                          program_.number(offsetof(abi::Class, objects.size));
  if (isNumbered(place, exact, statics) || isLocalTag(place, form, bits))
    return true;
  if (const AtomId first = coverage_.member(offsetof(abi::Context, firstThreadLocalTag));
      first && is_contained(form.atoms(), first))
    return isNumbered(place, terms_.residue(form - Polynomial::of(first), bits),
                      program_.number(offsetof(abi::Class, threadLocalObjects.size)));
  return isCopy && comesFromSources(*terms_.valueOf(low), 0);
}

/// Whether `offset` is that of one of the first `count` descriptors.
bool TagOrigins::isNumbered(Place place, const Polynomial &offset, Integer count) {
  if (!terms_.reduce(offset, Log2_32(abi::kTagStride)).isZero())
    return false;
  const Polynomial spare = count * abi::kTagStride - 1 - offset;
  return spare.isConstant() ? spare.constant() >= 0
                            : coverage_.proverAt(place).isNonNegative(spare);
}

bool TagOrigins::isLocalTag(Place place, const Polynomial &form, unsigned bits) {
  const AtomId bias = coverage_.member(offsetof(abi::Context, localTagBias));
  if (!bias || terms_.reduce(form, kTagBits).coefficientOf(bias) != 1)
    return false;
  return any_of(coverage_.framesAt(place), [&](const Polynomial &frame) {
    const Polynomial first = terms_.residue(frame + Polynomial::of(bias), kTagBits);
    const Polynomial offset = terms_.residue(form - first, bits);
    return terms_.reduce(frame, Log2_32(abi::kTagStride)).isZero() &&
           terms_.reduce(offset, Log2_32(abi::kTagStride)).isZero() &&
           coverage_.isInStack(place, {frame + offset, 1});
  });
}

/// Whether `value` is a tag provided that what it is made from is, which is then required.
bool TagOrigins::comesFromSources(Value &value, unsigned field) {
  if (const auto *parameter = dyn_cast<Argument>(&value)) {
    const Function &function = *parameter->getParent();
    return parameter->getArgNo() + countOf(function, kParameterTags) >= function.arg_size();
  }
  const Place user = pending_.front().place;
  if (auto *constant = dyn_cast<Constant>(&value)) {
    if (value.getType()->isStructTy())
      require(user, constant->getAggregateElement(field));
    for (unsigned lane = 0; value.getType()->isVectorTy() && constant->getAggregateElement(lane);)
      require(user, constant->getAggregateElement(lane++));
    return isa<ConstantAggregate, ConstantAggregateZero, ConstantDataVector>(value);
  }

  auto &instruction = cast<Instruction>(value);
  if (auto *load = dyn_cast<LoadInst>(&value))
    return tagLoads_.contains(load) || readsTableOfTags(*load);
  if (auto *call = dyn_cast<CallInst>(&value))
    return isResult(*call, field);
  const auto [known, isNew] = traced_.try_emplace({&value, field}, true);
  if (!isNew)
    return known->second;
  const auto from = [&](unsigned operand, unsigned itsField) {
    require(coverage_.placeOf(instruction), instruction.getOperand(operand), itsField);
  };
  switch (instruction.getOpcode()) {
  case Instruction::PHI:
    for (const auto [block, incoming] : zip(cast<PHINode>(value).blocks(), instruction.operands()))
      if (terms_.positionOf(block))
        require(coverage_.placeOf(*block->getTerminator()), incoming, field);
    return true;
  case Instruction::Select:
    from(1, field);
    from(2, field);
    return true;
  case Instruction::ExtractValue:
    from(0, cast<ExtractValueInst>(value).getIndices().front());
    return known->second = cast<ExtractValueInst>(value).getNumIndices() == 1;
  case Instruction::InsertValue:
    if (const auto indices = cast<InsertValueInst>(value).getIndices(); indices.front() != field)
      from(0, field);
    else
      from(1, 0);
    return true;
  case Instruction::InsertElement:
  case Instruction::ShuffleVector:
    from(0, 0);
    from(1, 0);
    return true;
  case Instruction::ExtractElement:
  case Instruction::Freeze:
  case Instruction::Trunc:
  case Instruction::ZExt:
    from(0, field);
    return known->second = value.getType()->isStructTy() || Terms::widthOf(value) >= kTagBits;
  default:
    return known->second = false;
  }
}

bool TagOrigins::isResult(CallInst &call, unsigned field) {
  if (const Function *callee = callees_.lookup(&call))
    return call.getType()->isStructTy() &&
           field + countOf(*callee, kResultTags) >= call.getType()->getStructNumElements();
  const std::optional<size_t> member = loadedMember(*call.getCalledOperand());
  return member == offsetof(abi::Context, lookUp) || (member && isService(*member) && field == 1);
}

/// The optimiser makes a table out of a switch that chooses between globals.
bool TagOrigins::readsTableOfTags(LoadInst &load) {
  const Polynomial address = terms_.of(load.getPointerOperand());
  return any_of(address.atoms(), [&](AtomId id) {
    auto *table = dyn_cast_if_present<GlobalVariable>(terms_[id].value);
    auto *tags = dyn_cast_if_present<ConstantDataArray>(
        table && table->hasInitializer() ? table->getInitializer() : nullptr);
    if (!tags || tags->getElementType() != load.getType())
      return false;
    const Place place = coverage_.placeOf(load);
    for (const unsigned index : seq(tags->getNumElements()))
      require(place, tags->getElementAsConstant(index));
    const Polynomial start = Polynomial::of(id);
    const uint64_t size = tags->getElementByteSize();
    return terms_.reduce(address - start, Log2_64(size)).isZero() &&
           coverage_.proverAt(place).isBetween(start, address, size,
                                               start + tags->getRawDataValues().size());
  });
}

} // namespace cheri::verifier
