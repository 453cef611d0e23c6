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
  const Epoch epoch = moments_[&check].epoch;
  const Polynomial tag = terms.of(check.getArgOperand(1));
  const Polynomial address = terms.of(check.getArgOperand(2));
  SmallVector<Limit, 0> &limits = checks_[{epoch, address.withoutConstant()}];
  for (const auto [index, member] : enumerate(std::array{kBase, kLoadEnd, kStoreEnd}))
    if (const auto *offset = dyn_cast<ConstantInt>(check.getArgOperand(3 + index));
        offset && offset->getSExtValue() != kAbsent)
      limits.push_back({{tag, member}, address + offset->getSExtValue(), &check, false});
  if (!calls(check, kMaskingCheck))
    return;
  // The result is the address, so it has the limits of that. It masks for this check, and for those
  // that its operand already masked for.
  const Polynomial result = terms.of(&check);
  for (const Limit &limit : limits)
    if (limit.source == &check || terms.dominators.dominates(limit.source, &check))
      checks_[{epoch, result}].push_back({limit.field, limit.address - address + result,
                                          limit.source, limit.isMasked || limit.source == &check});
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
  const SmallVector<Limit> limits = comparedLimits(place);
  for (const Limit &high : limits)
    if (high.field.member == kStoreEnd || (high.field.member == kLoadEnd && !isStore))
      for (const Limit &low : limits)
        if (low.field.member == kBase && high.field.tag == low.field.tag)
          areas.push_back({low.address, high.address});
  return isInOneOf(areas, place, range, margin);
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

bool Coverage::isChecked(Place place, const Range &range, bool isStore, Integer margin) {
  const auto found =
      checks_.find({moments_[place.instruction].epoch, range.start.withoutConstant()});
  if (found == checks_.end() || !range.start.isValid() || !range.length.isConstant())
    return false;
  // Limits this close together cannot have the end of the address space between them.
  const auto precedes = [&](Integer earlier, Integer later) {
    return earlier <= later + margin && later - earlier < powerOfTwo(32);
  };
  const auto holds = [&](const Limit &limit) {
    return (limit.isMasked || terms.positionOf(limit.source) < place.horizon) &&
           terms.dominators.dominates(limit.source, place.instruction);
  };
  const Integer start = range.start.constant();
  const auto limits = reverse(found->second);
  return any_of(limits, [&](const Limit &high) {
    return (high.field.member == kStoreEnd || (high.field.member == kLoadEnd && !isStore)) &&
           precedes(start + range.length.constant(), high.address.constant()) && holds(high) &&
           any_of(limits, [&](const Limit &low) {
             return low.field.member == kBase && precedes(low.address.constant(), start) &&
                    low.field.tag == high.field.tag && holds(low);
           });
  });
}

/// The comparisons with a descriptor that was read since the function last called out.
SmallVector<Coverage::Limit> Coverage::comparedLimits(Place place) {
  SmallVector<Limit> limits;
  for (const Comparison *comparison : proverAt(place).comparisons()) {
    for (const Comparison &each : readingsOf(*comparison)) {
      auto *load = dyn_cast_if_present<LoadInst>(terms.valueOf(each.right));
      if (!load || Terms::widthOf(*load) != 64 ||
          moments_[load].epoch != moments_[place.instruction].epoch)
        continue;
      if (const std::optional<Field> field = fieldAt(terms.of(load->getPointerOperand()));
          field && says(each, field->member == kBase ? CmpInst::ICMP_SGE : CmpInst::ICMP_ULE))
        limits.push_back({*field, each.left, load, false});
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
