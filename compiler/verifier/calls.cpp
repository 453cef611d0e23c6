#include "verifier/calls.h"

#include "cheri/abi.h"
#include "verifier/vocabulary.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace cheri::verifier {
namespace {

/// The start of the name of each family of intrinsics that is allowed if it touches no memory.
constexpr StringLiteral kComputing =
    "abs smax smin umax umin scmp ucmp bswap bitreverse ctpop ctlz cttz fshl fshr sadd. uadd. "
    "ssub. "
    "usub. smul.with umul.with fabs copysign sqrt fma fmuladd floor ceil trunc rint nearbyint "
    "roundeven lrint llrint powi ldexp minnum maxnum minimum maximum canonicalize is.fpclass "
    "fptosi.sat fptoui.sat ptrmask vector.reduce. expect is.constant objectsize donothing "
    "x86.sse x86.ssse3 x86.avx x86.fma x86.bmi x86.aesni x86.pclmulqdq x86.addcarry x86.subborrow "
    "x86.vcvtps2ph x86.sha1 x86.sha256 x86.vgf2p8";

/// These have effects, but none on memory.
constexpr StringLiteral kOrdering =
    "sideeffect prefetch get.rounding readcyclecounter x86.rdtsc x86.xgetbv x86.sse.sfence "
    "x86.sse2.lfence x86.sse2.mfence x86.sse2.pause x86.avx.vzeroupper";

bool isAllowed(const IntrinsicInst &call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  if (id == Intrinsic::not_intrinsic)
    return false;
  if (id == Intrinsic::read_register) {
    const Metadata *name = cast<MetadataAsValue>(call.getArgOperand(0))->getMetadata();
    return cast<MDNode>(name)->getOperand(0).equalsStr("rsp");
  }
  const StringRef name = Intrinsic::getBaseName(id).drop_front(strlen("llvm."));
  return is_contained(split(kOrdering, ' '), name) ||
         (Intrinsic::getFnAttributes(call.getContext(), id)
              .getMemoryEffects()
              .doesNotAccessMemory() &&
          any_of(split(kComputing, ' '), [&](StringRef start) { return name.starts_with(start); }));
}

bool isAllowed(const InlineAsm &assembly) {
  const std::pair text{assembly.getAsmString(), assembly.getConstraintString()};
  return is_contained<std::pair<StringRef, StringRef>>(
      {{"", "=r,0"}, {"cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"}}, text);
}

/// Whether `type` has these widths, the result's first. Zero stands for anything but a number.
bool hasWidths(const FunctionType *type, ArrayRef<unsigned> widths) {
  return !type->isVarArg() && equal(type->subtypes(), widths, [](const Type *part, unsigned width) {
    return (part->isPointerTy()   ? 64
            : part->isIntegerTy() ? part->getIntegerBitWidth()
                                  : 0) == width;
  });
}

} // namespace

bool Calls::isTable(Value *value) {
  const std::optional<Coverage::Field> field = coverage_.fieldAt(terms_.of(value));
  return field && field->tag.isZero() && field->member == 0;
}

StringRef Calls::objectionTo(CallInst &call) {
  // These would make the code generator copy from, or write to, what a pointer points at.
  for (const Attribute::AttrKind kind :
       {Attribute::ByVal, Attribute::InAlloca, Attribute::StructRet, Attribute::Preallocated,
        Attribute::SwiftError})
    if (call.getAttributes().hasAttrSomewhere(kind) || call.hasOperandBundles())
      return "an argument is passed through memory";
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(&call))
    return isAllowed(*intrinsic) ? "" : "an intrinsic is not on the allow-list";
  if (const auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand()))
    return isAllowed(*assembly) ? "" : "assembly is not on the allow-list";
  if (const Function *named = dyn_cast<Function>(call.getCalledOperand());
      named && named->isDeclaration())
    return allowsBuiltin(call) ? "" : "an external call is not on the allow-list";

  const std::optional<size_t> member = loadedMember(*call.getCalledOperand());
  if ((!member || isService(*member)) && !isInvoker(*call.getFunction()) &&
      !coverage_.nativeStackFits(call))
    return "the native stack is not checked before a call";
  if (member)
    return allowsHelper(call, *member) ? "" : "a call of the runtime has unchecked arguments";

  const Place place = coverage_.placeOf(call);
  Function *callee = calleeOf(place, call.getCalledOperand(), 0);
  if (!callee)
    return "the target of a call is not checked";
  if (!isAlike(*callee, *callee) || !isAlike(callee->getFunctionType(), call.getFunctionType()) ||
      callee->getCallingConv() != call.getCallingConv() ||
      !call.getAttributes().hasParamAttr(0, Attribute::SwiftSelf) ||
      !isTable(call.getArgOperand(0)))
    return "a call does not suit its target";
  origins_.setCallee(call, *callee);
  for (Value *tag : drop_begin(call.args(), call.arg_size() - countOf(*callee, kParameterTags)))
    origins_.require(place, tag);
  return "";
}

bool Calls::allowsBuiltin(CallInst &call) {
  const auto is = [&](StringRef name, ArrayRef<unsigned> widths) {
    return calls(call, name) && hasWidths(call.getFunctionType(), widths);
  };
  if (is(kOpaque, {64, 64}) || is(kLength, {64, 64}) || is(kMaySkipChecks, {1, 32, 64, 64}))
    return true;
  bool isSound = is(kCheck, {0, 64, 64, 64, 32, 32, 32, 32}) ||
                 is(kMaskingCheck, {64, 64, 64, 64, 32, 32, 32, 32}) ||
                 is(kMaskForStore, {64, 64, 64});
  if (is(kShadowOf, {64, 64, 64, 64, 1}))
    isSound = accesses_.allowsShadowOf(call);
  for (const auto [index, name] : enumerate(kStoreTags))
    if (is(name, {0, 64, 64, 64, 1, 32, index == 0 ? 32U : 0}))
      isSound = accesses_.allowsTagStore(call, 1 << index);
  if (!isSound)
    return false;
  origins_.require(coverage_.placeOf(call), call.getArgOperand(1));
  return isTable(call.getArgOperand(0));
}

bool Calls::allowsHelper(CallInst &call, size_t member) {
  const Place place = coverage_.placeOf(call);
  const auto has = [&](ArrayRef<unsigned> widths) {
    return hasWidths(call.getFunctionType(), widths) && call.getCallingConv() == CallingConv::C &&
           contextMember(*call.getArgOperand(0), *call.getFunction()) == 0;
  };
  const auto passesTag = [&](unsigned index) {
    origins_.require(place, call.getArgOperand(index));
    return true;
  };
  switch (member) {
  case offsetof(abi::Context, fault):
    return has({0, 64, 32, 64, 32, 64}) && passesTag(3);
  case offsetof(abi::Context, lookUp):
    return has({32, 64, 64, 32}) && passesTag(2);
  case offsetof(abi::Context, copyTags):
    return has({0, 64, 64, 64, 64}) &&
           accesses_.isCovered(place, call.getArgOperand(1), call.getArgOperand(3), true) &&
           accesses_.isCovered(place, call.getArgOperand(2), call.getArgOperand(3), false);
  case offsetof(abi::Context, emptyLocals):
    return has({0, 64, 64, 64}) &&
           accesses_.isStackPointer(place, terms_.of(call.getArgOperand(1))) &&
           accesses_.isStackPointer(place, terms_.of(call.getArgOperand(2)));
  default:
    LLVMContext &context = call.getContext();
    return isService(member) && has({0, 64, 32}) &&
           call.getType() == StructType::get(Type::getInt64Ty(context), Type::getInt32Ty(context));
  }
}

Function *Calls::calleeOf(Place place, Value *target, unsigned depth) {
  Function &caller = *place.instruction->getFunction();
  if (auto *function = dyn_cast<Function>(target))
    return function;
  if (isInvoker(caller) && target == caller.getArg(1))
    return program_.invokedBy(caller);
  if (auto *load = dyn_cast<LoadInst>(target))
    return entryOfTable(*load);
  if (!isa<PHINode, SelectInst>(target) || depth > 2)
    return nullptr;
  Function *first = nullptr;
  for (Value *choice :
       drop_begin(cast<User>(target)->operands(), isa<SelectInst>(target) ? 1 : 0)) {
    Function *callee = calleeOf(place, choice, depth + 1);
    if (!callee || (first && !isAlike(*first, *callee)))
      return nullptr;
    first = callee;
  }
  return first;
}

Function *Calls::entryOfTable(LoadInst &load) {
  const Polynomial address = terms_.of(load.getPointerOperand());
  for (const AtomId id : address.atoms()) {
    const auto *table = dyn_cast_if_present<GlobalVariable>(terms_[id].value);
    auto *entries = dyn_cast_if_present<ConstantArray>(
        table && table->hasInitializer() ? table->getInitializer() : nullptr);
    const Polynomial start = Polynomial::of(id);
    const Integer first = address.constant() / sizeof(void *);
    if (!entries || first < 0 || first >= entries->getNumOperands() ||
        !terms_.reduce(address - start, Log2_64(sizeof(void *))).isZero())
      continue;
    if (coverage_.proverAt(coverage_.placeOf(load))
            .isBetween(start + first * sizeof(void *), address, sizeof(void *),
                       start + program_.endOfRun(*entries, first) * sizeof(void *)))
      return dyn_cast<Function>(entries->getOperand(first));
  }
  return nullptr;
}

} // namespace cheri::verifier
