#include "capabilities/tag_flow.h"

#include "support/builtins.h"
#include "support/ir.h"

#include <llvm/Analysis/ValueTracking.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Keys a function's results apart from the function as a pointer.
constexpr unsigned kResult = 1U << 31;

bool isWord(const Type *type) { return type->isPointerTy() || type->isIntegerTy(64); }
bool mayHoldTag(const Type *type) { return isWord(type) || type->isDoubleTy(); }

Type *typeOf(Slot slot) {
  Type *type = slot.value->getType();
  return type->isStructTy() ? type->getStructElementType(slot.field) : type;
}

bool keepsTag(const Value &value) {
  const auto *operation = dyn_cast<BinaryOperator>(&value);
  return operation &&
         (operation->isBitwiseLogicOp() || operation->getOpcode() == Instruction::Add ||
          operation->getOpcode() == Instruction::Sub);
}

/// The pointers that visibly go into an integer: how many, and how many are added less subtracted.
struct PointerCount {
  int total = 0;
  int net = 0;

  explicit PointerCount(const Value &value, unsigned depth = 5) {
    if (isa<PtrToIntInst>(value)) {
      total = net = 1;
    } else if (depth > 0 && keepsTag(value)) {
      const auto &operation = cast<BinaryOperator>(value);
      const PointerCount left(*operation.getOperand(0), depth - 1);
      const PointerCount right(*operation.getOperand(1), depth - 1);
      total = left.total + right.total;
      net = left.net + (operation.getOpcode() == Instruction::Sub ? -right.net : right.net);
    }
  }
};

SmallVector<Slot, 2> arithmeticSources(BinaryOperator &operation) {
  Value *left = operation.getOperand(0);
  Value *right = operation.getOperand(1);
  const PointerCount pointers(operation);
  if (pointers.total > 0 && pointers.net <= 0)
    return {};
  if (operation.getOpcode() == Instruction::Sub || PointerCount(*left).net > 0)
    return {{left}};
  if (PointerCount(*right).net > 0)
    return {{right}};
  return {{left}, {right}};
}

/// The name of the C type that clang gave an access. Unions, copies and coercions have none that
/// is a number's.
StringRef declaredType(const Instruction &access) {
  const MDNode *path = access.getMetadata(LLVMContext::MD_tbaa);
  const auto *type =
      path && path->getNumOperands() > 1 ? dyn_cast<MDNode>(path->getOperand(1)) : nullptr;
  const auto *name =
      type && type->getNumOperands() > 0 ? dyn_cast<MDString>(type->getOperand(0)) : nullptr;
  return name ? name->getString() : "";
}

/// Identifies the declared integer field, or else the integer type, that `access` touches.
const MDNode *declaredInteger(const Instruction &access) {
  return declaredType(access).starts_with("long") ? access.getMetadata(LLVMContext::MD_tbaa)
                                                  : nullptr;
}

/// `*to = *from` on `long`s is how hand-written copies and swaps move anything.
bool isWordCopy(const StoreInst &store, const Value &value) {
  const MDNode *path = declaredInteger(store);
  const auto isDeclaredHere = [](const Value *address) {
    return isa<AllocaInst, GlobalVariable>(getUnderlyingObject(address));
  };
  const auto *load = dyn_cast<LoadInst>(&value);
  return load && path->getOperand(0) == path->getOperand(1) &&
         !(isDeclaredHere(load->getPointerOperand()) && isDeclaredHere(store.getPointerOperand()));
}

/// `to->bits = from->bits | 1` on a union is how a pointer gets or loses a mark.
bool isAdjustedCopy(const Instruction &store, const Value &value) {
  if (!keepsTag(value) || !isa<Constant>(cast<User>(value).getOperand(1)))
    return false;
  const auto *load = dyn_cast<LoadInst>(cast<User>(value).getOperand(0));
  return load && load->getAlign() >= 8 &&
         load->getPointerOperand() != getLoadStorePointerOperand(&store);
}

} // namespace

SmallVector<unsigned, 2> taggableFields(Type *type) {
  SmallVector<unsigned, 2> fields;
  for (const auto [index, field] :
       enumerate(type->isStructTy() ? type->subtypes() : ArrayRef(type)))
    if (isWord(field))
      fields.push_back(index);
  return fields;
}

SmallVector<Slot, 2> tagSources(Slot slot) {
  Value &value = *slot.value;
  SmallVector<Slot, 2> sources;
  if (Value *source = derivedFrom(value))
    sources.push_back({source, slot.field});
  for (Value *alternative : alternativesOf(value))
    sources.push_back({alternative, slot.field});
  if (isa<IntToPtrInst>(value) || isCallTo(value, kCast))
    sources.push_back({cast<Instruction>(value).getOperand(0)});
  if (keepsTag(value))
    sources = arithmeticSources(cast<BinaryOperator>(value));
  if (auto *part = dyn_cast<ExtractValueInst>(&value);
      part && part->getNumIndices() == 1 && part->getAggregateOperand()->getType()->isStructTy() &&
      !value.getType()->isStructTy())
    sources.push_back({part->getAggregateOperand(), part->getIndices()[0]});
  if (auto *whole = dyn_cast<InsertValueInst>(&value))
    sources.push_back(whole->getIndices()[0] == slot.field
                          ? Slot{whole->getInsertedValueOperand()}
                          : Slot{whole->getAggregateOperand(), slot.field});
  if (any_of(sources, [](Slot source) { return !mayHoldTag(typeOf(source)); }))
    sources.clear();
  return sources;
}

Value *storedValue(Instruction &instruction) {
  if (auto *store = dyn_cast<StoreInst>(&instruction))
    return store->getValueOperand();
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
    return exchange->getNewValOperand();
  auto *update = dyn_cast<AtomicRMWInst>(&instruction);
  return update && update->getOperation() == AtomicRMWInst::Xchg ? update->getValOperand()
                                                                 : nullptr;
}

TagFlow::TagFlow(Module &module, const ProvenAccesses &proven,
                 function_ref<bool(const Function &)> isEntry) {
  nodes_.emplace_back(); // Stands for every value that has no node.
  for (Function *function : definitions(module)) {
    if (isEntry(*function))
      describeEntry(*function);
    for (Instruction &instruction : instructions(*function))
      describe(instruction);
  }
  spreadOrigins();
  for (Function *function : definitions(module)) {
    if (isEntry(*function))
      for (const unsigned field : taggableFields(function->getReturnType()))
        demand(nodeOf(Key{function, kResult | field}), Demand::Carried);
    for (Instruction &instruction : instructions(*function))
      demandFor(instruction, proven);
  }
}

unsigned TagFlow::nodeOf(Key key) {
  const auto [place, isNew] = indices_.try_emplace(key, nodes_.size());
  if (isNew)
    nodes_.emplace_back();
  return place->second;
}

unsigned TagFlow::nodeOf(Slot slot) {
  const unsigned index = nodeOf(Key{slot.value, slot.field});
  if (typeOf(slot)->isPointerTy() && !isa<ConstantData>(slot.value)) {
    nodes_[index].isPointer = true;
    nodes_[index].origins = FromPointer;
  }
  return index;
}

const TagFlow::Node &TagFlow::find(Key key) const { return nodes_[indices_.lookup(key)]; }

void TagFlow::connect(unsigned source, unsigned sink) {
  nodes_[source].sinks.push_back(sink);
  nodes_[sink].sources.push_back(source);
}

void TagFlow::describeEntry(Function &function) {
  for (Argument &parameter : function.args())
    if (parameter.getType()->isIntegerTy(64))
      nodes_[nodeOf(Slot{&parameter})].origins = Loaded;
}

void TagFlow::describeCall(CallBase &call) {
  Function *callee = directCallee(call);
  for (const unsigned field : taggableFields(call.getType())) {
    const unsigned result = nodeOf(Slot{&call, field});
    if (callee)
      connect(nodeOf(Key{callee, kResult | field}), result);
    else if (!nodes_[result].isPointer)
      nodes_[result].origins = Loaded;
  }
  if (callee)
    for (const auto [argument, parameter] : zip(call.args(), callee->args()))
      if (isWord(parameter.getType()))
        connect(nodeOf(Slot{argument}), nodeOf(Slot{&parameter}));
}

void TagFlow::describe(Instruction &instruction) {
  if (auto *call = dyn_cast<CallBase>(&instruction); call && callsSandboxedCode(*call)) {
    describeCall(*call);
    return;
  }
  if (auto *exit = dyn_cast<ReturnInst>(&instruction); exit && exit->getReturnValue())
    for (const unsigned field : taggableFields(exit->getReturnValue()->getType()))
      connect(nodeOf(Slot{exit->getReturnValue(), field}),
              nodeOf(Key{exit->getFunction(), kResult | field}));

  const MDNode *field = declaredInteger(instruction);
  if (Value *stored = storedValue(instruction); stored && field && mayHoldTag(stored->getType()))
    connect(nodeOf(Slot{stored}), nodeOf(Key{field, 0}));

  Type *type = instruction.getType();
  for (const unsigned index :
       type->isDoubleTy() ? SmallVector<unsigned, 2>{0} : taggableFields(type)) {
    const unsigned node = nodeOf(Slot{&instruction, index});
    for (const Slot source : tagSources({&instruction, index}))
      connect(nodeOf(source), node);
    if (keepsTag(instruction)) {
      nodes_[node].isArithmetic = true;
      if (const PointerCount pointers(instruction);
          (pointers.total > 1 && pointers.net > 0) ||
          (pointers.total > 0 && instruction.getOpcode() == Instruction::Xor))
        nodes_[node].origins = Computed;
    } else if (isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
      const unsigned address = nodeOf(Slot{instruction.getOperand(0)});
      const std::optional<unsigned> declared =
          field ? std::optional(nodeOf(Key{field, 0})) : std::nullopt;
      nodes_[node].address = address;
      nodes_[node].field = declared;
      if (!nodes_[node].isPointer)
        nodes_[node].origins = Loaded;
    }
  }
}

void TagFlow::spreadOrigins() {
  SmallVector<unsigned> pending = to_vector(seq<unsigned>(nodes_.size()));
  while (!pending.empty()) {
    const Node &source = nodes_[pending.pop_back_val()];
    for (const unsigned index : source.sinks) {
      Node &sink = nodes_[index];
      uint8_t origins = source.origins;
      if (sink.isArithmetic && (origins & Loaded))
        origins = (origins & ~Loaded) | Computed;
      if (!sink.isPointer && (origins & ~sink.origins)) {
        sink.origins |= origins;
        pending.push_back(index);
      }
    }
  }
}

void TagFlow::demand(unsigned node, Demand level) {
  SmallVector<std::pair<unsigned, Demand>> pending{{node, level}};
  while (!pending.empty()) {
    const auto [index, wanted] = pending.pop_back_val();
    Node &current = nodes_[index];
    if (current.origins == 0 || current.demand >= wanted)
      continue;
    current.demand = current.isPointer ? Demand::Cast : wanted;
    for (const unsigned source : current.sources)
      pending.emplace_back(source, current.demand);
    if (current.address)
      pending.emplace_back(*current.address, Demand::Carried);
    if (current.field && current.demand == Demand::Cast)
      pending.emplace_back(*current.field, Demand::Cast);
  }
}

void TagFlow::demandAll(Value *value) {
  if (mayHoldTag(value->getType()))
    demand(nodeOf(Slot{value}), Demand::Carried);
}

void TagFlow::demandFor(Instruction &instruction, const ProvenAccesses &proven) {
  Value *stored = storedValue(instruction);
  // Whether a declared integer's store writes its tag may only be settled by a later demand.
  const bool movesTags =
      isa<MemTransferInst>(instruction) || (stored && mayHoldTag(stored->getType()));
  for (const Access &access : accessesOf(instruction))
    if (movesTags || !proven.contains(access.address))
      demandAll(access.pointer());
  if (stored && storesTag(instruction))
    demandAll(stored);

  auto *call = dyn_cast<CallBase>(&instruction);
  if (call && (isHostCall(*call) || isCallTo(*call, kReadable) ||
               (callsSandboxedCode(*call) && !directCallee(*call))))
    for (Value *operand : call->operands())
      if (isWord(operand->getType()))
        demandAll(operand);
  if (isCallTo(instruction, kCovers))
    demandAll(instruction.getOperand(0));
}

bool TagFlow::isNeeded(Slot slot) const {
  return find({slot.value, slot.field}).demand != Demand::None;
}

bool TagFlow::returnsTag(Function &function, unsigned field) const {
  return find({&function, kResult | field}).demand != Demand::None;
}

bool TagFlow::isDoubtful(Value *integer) const {
  return (find({integer, 0}).origins & (Loaded | Computed)) != 0;
}

bool TagFlow::storesTag(Instruction &store) const {
  Value *value = storedValue(store);
  if (!value || !mayHoldTag(value->getType()))
    return false;
  if (value->getType()->isPointerTy())
    return true;
  const uint8_t origins = find({value, 0}).origins;
  const MDNode *field = declaredInteger(store);
  if (!field)
    return declaredType(store) != "double" &&
           ((origins & (FromPointer | Loaded)) != 0 || isAdjustedCopy(store, *value));
  return origins != 0 && (PointerCount(*value).net > 0 ||
                          (isa<StoreInst>(store) && isWordCopy(cast<StoreInst>(store), *value)) ||
                          find({field, 0}).demand != Demand::None);
}

} // namespace cheri::compiler
