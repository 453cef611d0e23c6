#include "verifier/coverage.h"

#include "cheri/abi.h"
#include "verifier/vocabulary.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/IteratedDominanceFrontier.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/Support/SaveAndRestore.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

constexpr size_t kBase = offsetof(abi::Descriptor, base);
constexpr size_t kLoadEnd = offsetof(abi::Descriptor, loadEnd);
constexpr size_t kStoreEnd = offsetof(abi::Descriptor, storeEnd);

constexpr unsigned kMostNestedMerges = 4;
constexpr size_t kMostAreas = 6;
constexpr unsigned kMostLimits = 64;

/// `comparison` both ways round.
std::array<Comparison, 2> readingsOf(const Comparison &comparison) {
  return {comparison,
          {CmpInst::getSwappedPredicate(comparison.predicate), comparison.right, comparison.left,
           comparison.bits}};
}

bool says(const Comparison &comparison, CmpInst::Predicate predicate) {
  return comparison.bits == 64 && CmpInst::getNonStrictPredicate(comparison.predicate) == predicate;
}

} // namespace

Coverage::Coverage(Function &function, const Program &program, Execution execution)
    : terms(function), program_(program), execution_(execution),
      table_(terms.of(function.getArg(0)) + (isInvoker(function) ? abi::kTableOffset : 0)) {
  terms.dominators.updateDFSNumbers();
  readContext(function);
  numberEpochs(function);
  terms.readLoops();
  for (const DomTreeNode *node : depth_first(terms.dominators.getRootNode())) {
    for (Instruction &instruction : *node->getBlock()) {
      if (calls(instruction, kCheck) || calls(instruction, kMaskingCheck))
        readCheck(cast<CallInst>(instruction));
      else if (is_contained(
                   {offsetof(abi::Context, stackLimit), offsetof(abi::Context, nativeStackLimit)},
                   loadedMember(instruction)))
        readStackTest(instruction);
    }
  }
}

void Coverage::readContext(Function &function) {
  DenseMap<size_t, LoadInst *> first;
  for (Instruction &instruction : instructions(function)) {
    const std::optional<size_t> offset = loadedMember(instruction);
    if (!offset || *offset >= offsetof(abi::Context, unwinding))
      continue;
    auto &load = cast<LoadInst>(instruction);
    if (*offset == offsetof(abi::Context, stackPointer)) {
      terms.declareAligned(load, Log2_64(abi::kLocalAlignment));
    } else {
      terms.declareFixed(load, *first.try_emplace(*offset, &load).first->second);
      members_[*offset] = terms.of(&load).asAtom();
    }
  }
}

void Coverage::numberEpochs(Function &function) {
  SmallPtrSet<BasicBlock *, 16> callers;
  for (Instruction &instruction : instructions(function))
    if (program_.callsOut(instruction) && terms.positionOf(&instruction))
      callers.insert(instruction.getParent());
  SmallVector<BasicBlock *> found;
  ForwardIDFCalculator frontier(terms.dominators);
  frontier.setDefiningBlocks(callers);
  frontier.calculate(found);
  const SmallPtrSet<BasicBlock *, 16> merges(from_range, found);

  DenseMap<const DomTreeNode *, Moment> atEnd;
  for (const DomTreeNode *node : depth_first(terms.dominators.getRootNode())) {
    Moment now = atEnd.lookup(node->getIDom());
    if (merges.contains(node->getBlock()))
      now.epoch = node->getBlock();
    for (const Instruction &instruction : *node->getBlock()) {
      moments_[&instruction] = now;
      if (program_.callsOut(instruction))
        now.epoch = &instruction;
      if (const auto *call = dyn_cast<IntrinsicInst>(&instruction);
          call && call->getIntrinsicID() == Intrinsic::x86_sse2_lfence)
        now.barrier = terms.positionOf(call);
    }
    atEnd[node] = now;
  }
}

void Coverage::readCheck(CallInst &check) {
  const Polynomial tag = terms.of(check.getArgOperand(1));
  const Polynomial address = terms.of(check.getArgOperand(2));
  const auto record = [&](const Polynomial &anchor, Limit limit) {
    limit.place = &check;
    limit.previous = lastLimit(check, anchor, limit.field.member);
    checks_[{moments_[&check].epoch, anchor.withoutConstant(), limit.field.member}].push_back(
        &limits_.emplace_back(std::move(limit)));
  };
  for (const auto [index, member] : enumerate(std::array{kBase, kLoadEnd, kStoreEnd})) {
    const auto *offset = dyn_cast<ConstantInt>(check.getArgOperand(3 + index));
    const bool compares = offset && offset->getSExtValue() != kAbsent;
    if (!calls(check, kMaskingCheck)) {
      if (compares)
        record(address, {{tag, member}, address + offset->getSExtValue(), &check});
      continue;
    }
    // The result is the address. It masks for this check, and for those that its operand did.
    const Polynomial result = terms.of(&check);
    if (const Limit *earlier = lastLimit(check, address, member))
      record(result, {earlier->field, earlier->address - address + result, earlier->source,
                      earlier->isMasked});
    if (compares)
      record(result, {{tag, member}, result + offset->getSExtValue(), &check, true});
  }
}

/// The last limit on this member that was checked for `address`, give or take a constant, on the
/// way to `instruction` and since the last call out.
const Coverage::Limit *Coverage::lastLimit(Instruction &instruction, const Polynomial &address,
                                           size_t member) {
  const auto found =
      checks_.find({moments_[&instruction].epoch, address.withoutConstant(), member});
  if (found == checks_.end() || !address.isValid())
    return nullptr;
  const auto order = [&](const Instruction *each) {
    return std::pair(terms.dominators.getNode(each->getParent())->getDFSNumIn(),
                     terms.positionOf(each));
  };
  const auto *after = partition_point(
      found->second, [&](const Limit *each) { return order(each->place) <= order(&instruction); });
  const Limit *limit = after == found->second.begin() ? nullptr : *std::prev(after);
  while (limit && limit->place != &instruction &&
         !terms.dominators.dominates(limit->place, &instruction))
    limit = limit->previous;
  return limit;
}

/// Follows a limit of a stack to the branches that test it.
void Coverage::readStackTest(Instruction &value) {
  SmallSetVector<User *, 8> users(from_range, value.users());
  for (size_t index = 0; index < users.size(); ++index) {
    if (users[index]->getType()->isIntegerTy(1))
      users.insert_range(users[index]->users());
    auto *branch = dyn_cast<BranchInst>(users[index]);
    if (!branch || !terms.positionOf(branch))
      continue;
    for (BasicBlock *block : branch->successors()) {
      for (const Comparison &comparison : terms.onEntry(*block)) {
        for (const Comparison &each : readingsOf(comparison)) {
          const AtomId left = each.left.asAtom();
          const auto *read = dyn_cast_if_present<IntrinsicInst>(left ? terms[left].value : nullptr);
          if (says(each, CmpInst::ICMP_SGE) &&
              memberIn(each.right) == offsetof(abi::Context, stackLimit))
            frames_.emplace_back(block, each.left);
          if (says(each, CmpInst::ICMP_UGE) &&
              memberIn(each.right) == offsetof(abi::Context, nativeStackLimit) && read &&
              read->getIntrinsicID() == Intrinsic::read_register)
            nativeFrames_.push_back(block);
        }
      }
    }
  }
}

Place Coverage::placeOf(Instruction &instruction) const {
  return {&instruction,
          execution_ == Execution::Speculative ? moments_.lookup(&instruction).barrier : UINT_MAX};
}

Prover &Coverage::proverAt(Place place) {
  BasicBlock *block = place.instruction->getParent();
  return provers_.try_emplace({block, place.horizon}, terms, *block, place.horizon).first->second;
}

std::optional<size_t> Coverage::memberIn(const Polynomial &form) const {
  const Value *value = terms.valueOf(form);
  return value ? loadedMember(*value) : std::nullopt;
}

std::optional<Coverage::Field> Coverage::fieldAt(const Polynomial &address) {
  if (address.coefficientOf(table_.atoms().front()) != 1)
    return std::nullopt;
  const Polynomial offset = address - table_;
  const Integer member = modulo(offset.constant(), abi::kTagStride);
  return Field{offset - member, static_cast<size_t>(member)};
}

bool Coverage::covers(Place place, const Range &range, bool isStore, Integer margin) {
  if (isChecked(place, range, isStore, margin))
    return true;
  SmallVector<Area> areas = stackAreas(place);
  const auto addStatic = [&](const Polynomial &form) {
    for (const AtomId id : form.atoms())
      if (const Integer size = staticSize(id, isStore); size != 0)
        areas.push_back({Polynomial::of(id), Polynomial::of(id) + size});
  };
  const Polynomial origin = originOf(range.start);
  addStatic(origin);
  if (any_of(areas, [&](const Area &area) { return (range.start - area.low).isConstant(); }) &&
      isInOneOf(areas, place, range, margin))
    return true;

  // A pointer that moves irregularly names its local or global only where it is compared with it.
  for (const Comparison *comparison : proverAt(place).comparisons()) {
    if (!(terms.signatureOf(comparison->left) & terms.signatureOf(range.start)))
      continue;
    const Polynomial object = range.start - comparison->left;
    addStatic(object);
    for (const Area &area : areas)
      if ((object - area.low).isConstant() && isInOneOf(area, place, range, margin))
        return true;
  }
  append_range(areas, comparedAreas(place, isStore));
  return isInOneOf(areas, place, range, margin);
}

bool Coverage::isNear(Place place, const Polynomial &address, const Polynomial &tag,
                      Integer margin) {
  const Range range{address, 0};
  return isChecked(place, range, false, margin, &tag) ||
         isInOneOf(comparedAreas(place, false, &tag), place, range, margin);
}

SmallVector<Coverage::Area> Coverage::comparedAreas(Place place, bool isStore,
                                                    const Polynomial *tag) {
  SmallVector<Area> areas;
  const SmallVector<Limit, 0> limits = comparedLimits(place);
  for (const Limit &high : limits)
    if ((high.field.member == kStoreEnd || (high.field.member == kLoadEnd && !isStore)) &&
        (!tag || high.field.tag == *tag))
      for (const Limit &low : limits)
        if (low.field.member == kBase && high.field.tag == low.field.tag)
          areas.push_back({low.address, high.address});
  return areas;
}

/// What `form` is if each phi or select in it takes its first value.
Polynomial Coverage::originOf(Polynomial form) {
  for (unsigned round = 0; round < kMostNestedMerges; ++round)
    form = form.map([&](AtomId id) {
      auto *choice = dyn_cast_if_present<Instruction>(terms[id].value);
      if (!isa_and_present<PHINode, SelectInst>(choice) || !choice->getType()->isPointerTy())
        return Polynomial::of(id);
      return terms.of(choice->getOperand(isa<SelectInst>(choice) ? 1 : 0));
    });
  return form;
}

/// Tries the few areas whose limits look most like the range.
bool Coverage::isInOneOf(ArrayRef<Area> areas, Place place, const Range &range, Integer margin) {
  const auto strangers = [&](const Polynomial &distance) {
    return distance.terms().size() + 8 * count_if(distance.atoms(), [&](AtomId id) {
                                       return terms[id].value &&
                                              terms[id].value->getType()->isPointerTy();
                                     });
  };
  const Polynomial origin = originOf(range.start);
  const Polynomial end = terms.reduce(range.start + range.length, 64);
  SmallVector<std::pair<size_t, const Area *>> ranked;
  for (const Area &area : areas) {
    const auto repeats = [&](const auto &other) {
      return other.second->low == area.low && other.second->high == area.high;
    };
    if (none_of(ranked, repeats))
      ranked.emplace_back(
          std::min(strangers(range.start - area.low), strangers(origin - originOf(area.low))) +
              std::min(strangers(area.high - area.low), strangers(area.high - end)),
          &area);
  }
  sort(ranked);
  return any_of(ArrayRef(ranked).take_front(kMostAreas), [&](const auto &each) {
    const auto &[low, high] = *each.second;
    return each.first < ranked.front().first + 8 &&
           proverAt(place).isBetween(low - margin, range.start, range.length, high + margin);
  });
}

bool Coverage::isChecked(Place place, const Range &range, bool isStore, Integer margin,
                         const Polynomial *tag) {
  // Limits this close together cannot have the end of the address space between them.
  constexpr Integer kNear = powerOfTwo(32);
  if (!range.length.isConstant() || range.length.constant() >= kNear)
    return false;
  const auto find = [&](size_t member, Integer edge, const Polynomial *wanted) -> const Limit * {
    const Limit *limit = lastLimit(*place.instruction, range.start, member);
    for (unsigned step = 0; limit && step < kMostLimits; ++step, limit = limit->previous) {
      const Integer spare = (limit->address.constant() - edge) * (member == kBase ? -1 : 1);
      if (spare >= -margin && spare < kNear && (!wanted || *wanted == limit->field.tag) &&
          (limit->isMasked || terms.positionOf(limit->source) < place.horizon))
        return limit;
    }
    return nullptr;
  };
  const Integer start = range.start.constant();
  const auto reaches = [&](size_t member) {
    const Limit *high = find(member, start + range.length.constant(), tag);
    return high && find(kBase, start, &high->field.tag);
  };
  return (!isStore && reaches(kLoadEnd)) || reaches(kStoreEnd);
}

/// The comparisons with a descriptor that was read since the function last called out.
SmallVector<Coverage::Limit, 0> Coverage::comparedLimits(Place place) {
  SmallVector<Limit, 0> limits;
  for (const Comparison *comparison : proverAt(place).comparisons()) {
    for (const Comparison &each : readingsOf(*comparison)) {
      auto *load = dyn_cast_if_present<LoadInst>(terms.valueOf(each.right));
      if (!load || Terms::widthOf(*load) != 64 ||
          moments_[load].epoch != moments_[place.instruction].epoch)
        continue;
      if (const std::optional<Field> field = fieldAt(terms.of(load->getPointerOperand()));
          field && !(field->tag.isConstant() && field->tag.constant() < 0) &&
          says(each, field->member == kBase ? CmpInst::ICMP_SGE : CmpInst::ICMP_ULE))
        limits.push_back({*field, each.left, load});
    }
  }
  return limits;
}

/// The size of the globals, the thread-locals or the constant that start at the atom, or zero.
Integer Coverage::staticSize(AtomId id, bool isStore) const {
  if (id == member(offsetof(abi::Context, data)))
    return program_.number(offsetof(abi::Class, data.size));
  if (id == member(offsetof(abi::Context, threadLocals)))
    return program_.number(offsetof(abi::Class, threadLocals.size));
  const auto *constant = dyn_cast_if_present<GlobalVariable>(terms[id].value);
  if (!constant || !constant->hasInitializer() || isStore)
    return 0;
  return terms.layout.getTypeAllocSize(constant->getValueType()).getFixedValue();
}

SmallVector<Polynomial> Coverage::framesAt(Place place) {
  SmallVector<Polynomial> found;
  for (const auto &[block, low] : frames_)
    if (terms.positionOf(block) < place.horizon &&
        terms.dominators.dominates(block, place.instruction->getParent()))
      found.push_back(low);
  return found;
}

/// All is stack from an address that is not below the limit up to any stack pointer.
SmallVector<Coverage::Area> Coverage::stackAreas(Place place) {
  SmallVector<Area> areas;
  for (const Polynomial &low : framesAt(place))
    for (const AtomId id : low.atoms())
      if (memberIn(Polynomial::of(id)) == offsetof(abi::Context, stackPointer))
        areas.push_back({low, Polynomial::of(id)});
  return areas;
}

bool Coverage::isInStack(Place place, const Range &range, Integer margin) {
  return isInOneOf(stackAreas(place), place, range, margin);
}

bool Coverage::nativeStackFits(const Instruction &call) const {
  return any_of(nativeFrames_, [&](const BasicBlock *block) {
    return terms.dominators.dominates(block, call.getParent());
  });
}

bool Coverage::holdsOnEveryPath(Place place, ArrayRef<Polynomial> forms, Claim holds) {
  const Atom *last = nullptr;
  AtomId lastId = 0;
  for (const Polynomial &form : forms)
    for (const AtomId id : form.atoms())
      if (!last || terms[id].position > last->position)
        last = &terms[lastId = id];
  if (!last || depth_ >= kMostNestedMerges)
    return false;
  const SaveAndRestore deeper(depth_, depth_ + 1);
  const auto holdsWith = [&](Place there, const Equalities &equalities) {
    return holds(there, map_to_vector<2>(forms, [&](const Polynomial &form) {
                   return terms.reduce(terms.substitute(form, equalities), 64);
                 }));
  };
  if (auto *select = dyn_cast_if_present<SelectInst>(last->value))
    return holdsWith(place, {{lastId, terms.unsignedOf(select->getTrueValue())}}) &&
           holdsWith(place, {{lastId, terms.unsignedOf(select->getFalseValue())}});

  // Whatever the addresses, the optimiser may have merged two accesses where their paths meet.
  auto *phi = dyn_cast_if_present<PHINode>(last->value);
  BasicBlock *merge = phi ? phi->getParent() : last->loop ? last->loop->getHeader() : nullptr;
  if (!merge || !terms.dominators.dominates(merge, place.instruction->getParent()) ||
      moments_[&merge->front()].epoch != moments_[place.instruction].epoch)
    return false;
  return all_of(predecessors(merge), [&](BasicBlock *from) {
    Place there = placeOf(*from->getTerminator());
    if (place.horizon > terms.positionOf(merge))
      there.horizon = UINT_MAX;
    return !terms.positionOf(from) || holdsWith(there, terms.phisOnEdge(*from, *merge));
  });
}

} // namespace cheri::verifier
