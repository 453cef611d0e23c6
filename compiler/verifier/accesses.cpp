#include "verifier/accesses.h"

#include "cheri/abi.h"
#include "verifier/vocabulary.h"

#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cheri::verifier {
namespace {

constexpr Integer kMargin = abi::kRegionMargin;

bool isMadeOfTags(const Type *type) { return type->getScalarType()->isIntegerTy(32); }

} // namespace

Range Accesses::rangeOf(Value *pointer, Type *type) {
  return {terms_.of(pointer), terms_.layout.getTypeStoreSize(type).getFixedValue()};
}

bool Accesses::allows(Instruction &access) {
  const Place place = coverage_.placeOf(access);
  if (auto *store = dyn_cast<StoreInst>(&access))
    return allowsStore(*store);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(access))
    return isCovered(place, rangeOf(access.getOperand(0), access.getOperand(1)->getType()), true);
  if (auto *load = dyn_cast<LoadInst>(&access)) {
    const Range range = rangeOf(load->getPointerOperand(), load->getType());
    // A wide atomic load is a compare-and-exchange.
    if (load->isAtomic() && range.length.constant() > 8)
      return isCovered(place, range, true);
    const std::optional<Role> role = roleOfLoad(place, range);
    if (role == Role::Tag && isMadeOfTags(load->getType()))
      origins_.addTagLoad(*load);
    return role.has_value();
  }
  auto &block = cast<MemIntrinsic>(access);
  if (auto *copy = dyn_cast<MemTransferInst>(&block);
      copy && !isCovered(place, copy->getRawSource(), copy->getLength(), false))
    return false;
  if (auto *fill = dyn_cast<MemSetInst>(&block);
      fill && match(fill->getValue(), m_Zero()) &&
      isInShadow(place, {terms_.of(fill->getRawDest()), terms_.unsignedOf(fill->getLength())}))
    return true;
  return isCovered(place, block.getRawDest(), block.getLength(), true);
}

bool Accesses::isCovered(Place place, Value *address, Value *length, bool isStore) {
  return isCovered(place, {terms_.of(address), terms_.unsignedOf(length)}, isStore);
}

bool Accesses::isCovered(Place place, const Range &range, bool isStore) {
  return range.length.isZero() || coverage_.covers(place, range, isStore) ||
         coverage_.holdsOnEveryPath(
             place, {range.start, range.length}, [&](Place there, ArrayRef<Polynomial> forms) {
               return isCovered(there, {forms[0], terms_.residue(forms[1], 64)}, isStore);
             });
}

std::optional<Role> Accesses::roleOfLoad(Place place, const Range &range) {
  const Integer size = range.length.constant();
  Function &function = *place.instruction->getFunction();
  if (const std::optional<Coverage::Field> field = coverage_.fieldAt(range.start)) {
    if (const Integer member = field->tag.constant() + field->member + abi::kTableOffset;
        field->tag.isConstant() && member >= 0 && member + size <= Integer{sizeof(abi::Context)}) {
      if (member == offsetof(abi::Context, callee.tag) && size == sizeof(abi::Tag))
        return Role::Tag;
      return Role::Data;
    }
    origins_.require(place, field->tag, 64);
    if (field->member + size > abi::kTagStride)
      return std::nullopt;
    return Role::Data;
  }
  if (isInvoker(function)) {
    // The host passes a word for each parameter of the function that it invokes.
    const Function *callee = program_.invokedBy(function);
    const Integer words = callee ? callee->arg_size() - 1 - countOf(*callee, kParameterTags) : 0;
    const Polynomial offset = range.start - terms_.of(function.getArg(2));
    const Integer within = modulo(offset.constant(), sizeof(abi::Word));
    if (!offset.isConstant() || offset.constant() < 0 ||
        within + size > Integer{sizeof(abi::Word)} ||
        offset.constant() / sizeof(abi::Word) >= words)
      return std::nullopt;
    return within == offsetof(abi::Word, tag) && size == sizeof(abi::Tag) ? Role::Tag : Role::Data;
  }
  if (isInFoundShadow(range) || isInShadow(place, range))
    return Role::Tag;
  if (coverage_.covers(place, range, false))
    return Role::Data;

  std::optional<Role> merged;
  const bool allowed =
      coverage_.holdsOnEveryPath(place, range.start, [&](Place there, ArrayRef<Polynomial> forms) {
        const std::optional<Role> role = roleOfLoad(there, {forms[0], size});
        merged = !merged || merged == role ? role : Role::Data;
        return role.has_value();
      });
  return allowed ? merged : std::nullopt;
}

/// Whether `range` is at a result of `kShadowOf`, give or take whole tags within the margin.
bool Accesses::isInFoundShadow(const Range &range) {
  const Value *found = terms_.valueOf(range.start.withoutConstant());
  const Integer first = range.start.constant();
  return found && calls(*found, kShadowOf) && first % sizeof(abi::Tag) == 0 && first >= -kMargin &&
         first + range.length.constant() <= kMargin;
}

/// Whether `range` is at `shadow + (address & mask) / 2 + offset`, and that is in the shadow.
bool Accesses::isInShadow(Place place, const Range &range) {
  const AtomId shadow = coverage_.member(offsetof(abi::Context, shadow));
  if (!shadow || !is_contained(range.start.atoms(), shadow))
    return false;
  const Range offset{range.start.constant(), range.length};
  const Polynomial half = range.start.withoutConstant() - Polynomial::of(shadow);
  if (offset.start.constant() % sizeof(abi::Tag) != 0)
    return false;
  if (half.isZero())
    return isShadowOf(place, 0, 0, offset);
  if (const AtomId id = half.asAtom(); id && terms_[id].divisor == 2) {
    Value *masked = terms_.valueOf(terms_[id].operand);
    Value *left = nullptr;
    Value *right = nullptr;
    if (masked && match(masked, m_And(m_Value(left), m_Value(right))) &&
        Terms::widthOf(*masked) == 64) {
      if (loadedMember(*left) == offsetof(abi::Context, tagMask))
        std::swap(left, right);
      if (isShadowOf(place, terms_.of(left), terms_.of(right), offset))
        return true;
    }
  }
  return coverage_.holdsOnEveryPath(
      place, {range.start, range.length}, [&](Place there, ArrayRef<Polynomial> forms) {
        return isInShadow(there, {forms[0], terms_.residue(forms[1], 64)});
      });
}

bool Accesses::isShadowOf(Place place, const Polynomial &address, const Polynomial &mask,
                          const Range &offset) {
  const Integer first = offset.start.constant();
  const bool isNear = offset.length.isConstant() && first >= -kMargin &&
                      first + offset.length.constant() <= kMargin;
  if (mask.isZero())
    return isNear;
  // The context's mask keeps any address inside. So a block is inside if it shadows the stack.
  if (coverage_.memberIn(mask) == offsetof(abi::Context, tagMask))
    return isNear || coverage_.isInStack(place, {address + 2 * first, offset.length * 2}, 8);
  return coverage_.holdsOnEveryPath(place, {address, mask},
                                    [&](Place there, ArrayRef<Polynomial> forms) {
                                      return isShadowOf(there, forms[0], forms[1], offset);
                                    });
}

bool Accesses::allowsStore(StoreInst &store) {
  const Place place = coverage_.placeOf(store);
  Value *value = store.getValueOperand();
  const Range range = rangeOf(store.getPointerOperand(), value->getType());
  if (const auto member = contextMember(*store.getPointerOperand(), *store.getFunction()))
    return value->getType()->isIntOrPtrTy() && allowsContextStore(place, *member, value);
  if (const std::optional<Coverage::Field> field = coverage_.fieldAt(range.start))
    return value->getType()->isIntegerTy(64) && allowsDescriptorStore(place, *field, value);
  if (!isInShadow(place, range))
    return isCovered(place, range, true);
  if (match(value, m_Zero()) && !cast<Constant>(value)->containsUndefOrPoisonElement())
    return true;
  origins_.require(place, value);
  return isMadeOfTags(value->getType());
}

bool Accesses::allowsShadowOf(CallInst &call) {
  if (!claimsCheck(call))
    return true;
  // The builtin's own test is a branch, which no barrier in front of it can protect.
  const Place place = coverage_.placeOf(call);
  return place.horizon == UINT_MAX &&
         coverage_.isNear(place, terms_.of(call.getArgOperand(2)), terms_.of(call.getArgOperand(1)),
                          kShadowReach);
}

bool Accesses::allowsTagStore(CallInst &call, unsigned count) {
  Value *tags = call.getArgOperand(5);
  const auto *offset = dyn_cast<ConstantInt>(call.getArgOperand(4));
  if (!offset || offset->getSExtValue() % 8 != 0 ||
      std::abs(offset->getSExtValue()) > kShadowReach || !isMadeOfTags(tags->getType()) ||
      terms_.layout.getTypeStoreSize(tags->getType()) != count * sizeof(abi::Tag))
    return false;
  origins_.require(coverage_.placeOf(call), tags);
  return allowsShadowOf(call);
}

bool Accesses::allowsContextStore(Place place, size_t member, Value *value) {
  const unsigned bits = Terms::widthOf(*value);
  if (member == offsetof(abi::Context, stackPointer))
    return bits == 64 && isStackPointer(place, terms_.of(value));
  if (member == offsetof(abi::Context, unwinding))
    return bits == 64;
  static_assert(offsetof(abi::Context, callee) ==
                    offsetof(abi::Context, arguments) + sizeof(abi::Context::arguments) &&
                offsetof(abi::Context, callee) + sizeof(abi::Word) == sizeof(abi::Context));
  if (member < offsetof(abi::Context, arguments))
    return false;
  const size_t within = (member - offsetof(abi::Context, arguments)) % sizeof(abi::Word);
  if (within != offsetof(abi::Word, tag))
    return within == offsetof(abi::Word, value) && bits == 64;
  origins_.require(place, value);
  return bits == 32;
}

/// Compiled code makes capabilities for its own locals only, and those reach only the stack.
bool Accesses::allowsDescriptorStore(Place place, const Coverage::Field &field, Value *value) {
  if (!origins_.isLocalTag(place, field.tag, 64))
    return false;
  const Polynomial form = terms_.of(value);
  switch (field.member) {
  case offsetof(abi::Descriptor, loadEnd):
  case offsetof(abi::Descriptor, storeEnd):
    return form.isZero() || (coverage_.isInStack(place, {form, 0}) &&
                             any_of(reverse(bases_[field.tag]), [&](const Instruction *base) {
                               return terms_.dominators.dominates(base, place.instruction);
                             }));
  case offsetof(abi::Descriptor, base):
    bases_[field.tag].push_back(place.instruction);
    return coverage_.isInStack(place, {form, 0});
  case offsetof(abi::Descriptor, tagMask):
    if (const APInt *label = nullptr;
        match(value, m_Or(m_Value(), m_APInt(label))) && label->countr_zero() >= abi::kLabelShift)
      value = cast<User>(value)->getOperand(0);
    return loadedMember(*value) == offsetof(abi::Context, tagMask);
  default:
    return false;
  }
}

bool Accesses::isStackPointer(Place place, const Polynomial &form) {
  if (coverage_.memberIn(form) == offsetof(abi::Context, stackPointer))
    return true;
  const auto isAligned = [&](const Polynomial &each) {
    return terms_.reduce(each, Log2_64(abi::kLocalAlignment)).isZero();
  };
  if (isAligned(form) && coverage_.isInStack(place, {form, 0}))
    return true;
  // The greater of a stack pointer and anything that is not above a frame.
  Value *greater = terms_.valueOf(form);
  Value *left = nullptr;
  Value *right = nullptr;
  if (!greater || !match(greater, m_Intrinsic<Intrinsic::umax>(m_Value(left), m_Value(right))))
    return false;
  const auto isBelowFrame = [&](Value *value) {
    return isAligned(terms_.of(value)) &&
           any_of(coverage_.framesAt(place), [&](const Polynomial &frame) {
             return coverage_.isInStack(place, {frame, 0}) &&
                    coverage_.proverAt(place).isNonNegative(terms_.residue(frame, 64) -
                                                            terms_.unsignedOf(value));
           });
  };
  return (isStackPointer(place, terms_.of(right)) && isBelowFrame(left)) ||
         (isStackPointer(place, terms_.of(left)) && isBelowFrame(right));
}

} // namespace cheri::verifier
