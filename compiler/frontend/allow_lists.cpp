// What may appear in a sandbox class. Anything that is not listed here is refused.
#include "frontend/frontend.h"
#include "support/ir.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Bounds the outgoing arguments, which code generation may push beyond a function's frame.
constexpr unsigned kMostParameters = 300;

/// A loader need not honour more than a page, and the optimiser believes it.
constexpr uint64_t kLargestAlignment = 4096;

/// Target-independent intrinsics, without `llvm.`. Those that compute only:
constexpr StringLiteral kArithmetic =
    "abs smax smin umax umin scmp ucmp bswap bitreverse ctpop ctlz cttz fshl fshr "
    "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow "
    "smul.with.overflow umul.with.overflow sadd.sat uadd.sat ssub.sat usub.sat "
    "fabs copysign sqrt fma fmuladd floor ceil trunc rint nearbyint roundeven lrint llrint powi "
    "minnum maxnum minimum maximum minimumnum maximumnum canonicalize is.fpclass "
    "fptosi.sat fptoui.sat get.rounding ptrmask readcyclecounter "
    "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor "
    "vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin "
    "vector.reduce.fadd vector.reduce.fmul vector.reduce.fmax vector.reduce.fmin "
    "expect expect.with.probability is.constant objectsize prefetch donothing sideeffect "
    "x86.rdtsc x86.sse.sfence x86.sse2.lfence x86.sse2.mfence x86.sse2.pause x86.avx.vzeroupper";

/// And those that a later stage checks or replaces.
constexpr StringLiteral kLowered =
    "memcpy memcpy.inline memmove memset memset.inline lifetime.start lifetime.end stacksave "
    "stackrestore va_start va_end va_copy eh.typeid.for trap debugtrap ubsantrap";

/// x86 instruction sets whose register-to-register forms cannot trap.
constexpr StringLiteral kInstructionSets =
    "sse sse2 sse3 ssse3 sse41 sse42 avx avx2 avx512 fma bmi aesni pclmulqdq addcarry subborrow "
    "vcvtps2ph sha1rnds4 sha1nexte sha1msg1 sha1msg2 sha256rnds2 sha256msg1 sha256msg2 "
    "vgf2p8affineqb vgf2p8affineinvqb vgf2p8mulb";

bool lists(StringRef list, StringRef name) { return is_contained(split(list, ' '), name); }

bool isAllowed(const IntrinsicInst &call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  if (id == Intrinsic::not_intrinsic)
    return false;
  StringRef name = Intrinsic::getBaseName(id).drop_front(strlen("llvm."));
  if (lists(kArithmetic, name) || lists(kLowered, name))
    return true;
  if (name == "x86.xgetbv") { // It traps for a register that the processor lacks.
    const auto *number = dyn_cast<ConstantInt>(call.getArgOperand(0));
    return number && number->isZero();
  }
  // MMX instructions would leave the x87 registers, which the host shares, unusable.
  Type *mmx = FixedVectorType::get(Type::getInt64Ty(call.getContext()), 1);
  return !is_contained(call.getFunctionType()->subtypes(), mmx) && name.consume_front("x86.") &&
         lists(kInstructionSets, name.split('.').first) &&
         Intrinsic::getFnAttributes(call.getContext(), id).getMemoryEffects().doesNotAccessMemory();
}

bool isAllowed(const Type *type) {
  if (type->isPointerTy())
    return type->getPointerAddressSpace() == 0;
  if (type->isScalableTy() || type->isTargetExtTy() || type->isX86_AMXTy() || type->isTokenTy())
    return false;
  return all_of(type->subtypes(), [](const Type *part) { return isAllowed(part); });
}

/// Constants nest, and share their parts.
class ConstantChecker {
public:
  bool allows(const Value *value) {
    const auto *constant = dyn_cast<Constant>(value);
    if (!constant || isa<GlobalValue, BlockAddress>(constant))
      return true;
    if (isa<ConstantData>(constant))
      return isAllowed(constant->getType());
    return allowed_.contains(constant) ||
           (isa<ConstantAggregate, ConstantExpr>(constant) && isAllowed(constant->getType()) &&
            all_of(constant->operands(), [&](const Value *part) { return allows(part); }) &&
            allowed_.insert(constant).second);
  }

private:
  SmallPtrSet<const Constant *, 32> allowed_;
};

/// A check would see only the low bits of a wider size.
bool isAllowedSize(const Value *size) { return size->getType()->getIntegerBitWidth() <= 64; }

bool isAllowedForm(const Instruction &instruction) {
  if (const auto *local = dyn_cast<AllocaInst>(&instruction))
    return !local->isSwiftError() && !local->isUsedWithInAlloca() &&
           isAllowedSize(local->getArraySize());
  if (const auto *block = dyn_cast<MemIntrinsic>(&instruction))
    return isAllowedSize(block->getLength());
  return !isa<VAArgInst, AddrSpaceCastInst, FuncletPadInst, CatchSwitchInst>(instruction);
}

bool isAllowedConvention(CallingConv::ID convention) {
  return is_contained<CallingConv::ID>({CallingConv::C, CallingConv::Fast, CallingConv::Cold,
                                        CallingConv::PreserveMost, CallingConv::PreserveNone},
                                       convention);
}

void checkCall(const CallBase &call, Refusals &refusals) {
  const auto *callee = dyn_cast<Function>(call.getCalledOperand());
  if (call.isInlineAsm()) {
    if (classifyAssembly(call) == Assembly::Other)
      refusals.add(call, "inline assembly that jumps or unwinds cannot be checked",
                   "write the branch in C");
  } else if (callee && callee->isIntrinsic()) {
    const auto *intrinsic = dyn_cast<IntrinsicInst>(&call);
    if (!intrinsic || !isAllowed(*intrinsic))
      refusals.add(call, "the builtin behind '" + callee->getName() + "' cannot be checked",
                   "use the standard C function for it (<setjmp.h>, <fenv.h>, <math.h>), or turn "
                   "on the library's portable code");
  }
  if (!isAllowedConvention(call.getCallingConv()) || call.hasOperandBundles() ||
      call.hasInAllocaArgument())
    refusals.add(call, "this calling convention is not supported", "use the default one");
  if (call.getFunctionType()->getNumParams() > kMostParameters)
    refusals.add(call, "a call has more than " + Twine(kMostParameters) + " parameters",
                 "pass a structure instead");
}

void checkInstruction(const Instruction &instruction, ConstantChecker &constants,
                      Refusals &refusals) {
  if (!isAllowed(instruction.getType()) || any_of(instruction.operands(), [](const Value *operand) {
        return !isAllowed(operand->getType());
      }))
    refusals.add(instruction, "another address space, or a target-specific type, cannot be checked",
                 "use plain pointers; for per-thread data use _Thread_local");
  else if (!all_of(instruction.operands(),
                   [&](const Value *operand) { return constants.allows(operand); }))
    refusals.add(instruction, "this kind of constant is not supported", "use a plain address");
  if (const auto *call = dyn_cast<CallBase>(&instruction))
    checkCall(*call, refusals);
  if (!isAllowedForm(instruction))
    refusals.add(instruction,
                 Twine("this '") + instruction.getOpcodeName() + "' instruction is not supported",
                 "compile the source with cheri-cc");
}

void checkFunction(const Function &function, ConstantChecker &constants, Refusals &refusals) {
  if (function.hasFnAttribute(Attribute::Naked) || function.hasPrefixData() ||
      function.hasPrologueData() || function.hasGC())
    refusals.add(function, "the naked function '" + function.getName() + "' cannot be checked",
                 "write it in C");
  if (!function.isIntrinsic() && !isAllowedConvention(function.getCallingConv()))
    refusals.add(function,
                 "the calling convention of '" + function.getName() + "' is not supported",
                 "use the default one");
  if (function.getAlign().valueOrOne() > kLargestAlignment)
    refusals.add(function, "'" + function.getName() + "' is too strictly aligned",
                 "align it to at most " + Twine(kLargestAlignment) + " bytes");
  for (const Instruction &instruction : instructions(function))
    checkInstruction(instruction, constants, refusals);
}

/// Bitcode does not say where file-scope assembly came from, so this looks for its first word.
std::string positionOfText(const std::string &file, StringRef word) {
  if (!sys::fs::is_regular_file(file))
    return file;
  const auto source = MemoryBuffer::getFile(file);
  const size_t found = source ? (*source)->getBuffer().find(("\"" + word).str()) : StringRef::npos;
  if (found == StringRef::npos)
    return file;
  return file + ":" + utostr(1 + (*source)->getBuffer().take_front(found).count('\n'));
}

/// The link drops every section. A function's merely groups code, unless it is one of the system's,
/// whose names start with a dot. Code that asks for its bounds fails to link.
bool canLeaveSection(const GlobalObject &global) {
  const StringRef section = global.getSection();
  return section.empty() || section == "llvm.metadata" || section.starts_with(".text") ||
         (isa<Function>(global) && !section.starts_with("."));
}

} // namespace

void checkAllowLists(const Module &module, Refusals &refusals) {
  if (module.getTargetTriple().getArch() != Triple::x86_64 ||
      module.getDataLayoutStr() != kDataLayout)
    refusals.add(module.getSourceFileName(), "this code is not for x86-64 Linux",
                 "remove -m32, -mx32 or --target");
  if (const StringRef text = StringRef(module.getModuleInlineAsm()).trim().split('\n').first;
      !text.empty())
    refusals.add(positionOfText(module.getSourceFileName(), getToken(text).first),
                 "file-scope assembly '" + text + "' cannot be checked",
                 "write it in C, or turn on the library's portable code");
  for (const GlobalIFunc &ifunc : module.ifuncs()) {
    const Function *resolver = ifunc.getResolverFunction();
    refusals.add(resolver ? *resolver : static_cast<const GlobalValue &>(ifunc),
                 "the indirect function '" + ifunc.getName() + "' is not supported",
                 "choose the implementation through a function pointer instead of ifunc or "
                 "target_clones");
  }
  for (const GlobalObject &global : module.global_objects()) {
    if (!canLeaveSection(global))
      refusals.add(global,
                   "'" + global.getName() + "' is placed in the section " + global.getSection(),
                   "remove the section attribute; for start-up code use "
                   "__attribute__((constructor))");
    if (global.getAddressSpace() != 0 ||
        (!global.isDeclaration() && !isAllowed(global.getValueType())))
      refusals.add(global, "'" + global.getName() + "' uses another address space",
                   "use plain pointers; for per-thread data use _Thread_local");
  }
  ConstantChecker constants;
  for (const GlobalValue &global : module.global_values())
    if (!all_of(global.operands(), [&](const Value *operand) { return constants.allows(operand); }))
      refusals.add(global, "the kind of constant in '" + global.getName() + "' is not supported",
                   "use a plain address");
  for (const Function &function : module)
    checkFunction(function, constants, refusals);
}

} // namespace cheri::compiler
