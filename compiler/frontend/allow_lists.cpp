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

void checkInstruction(const Instruction &instruction, Refusals &refusals) {
  if (!isAllowed(instruction.getType()) || any_of(instruction.operands(), [](const Value *operand) {
        return !isAllowed(operand->getType());
      }))
    refusals.add(instruction, "another address space, or a target-specific type, cannot be checked",
                 "use plain pointers; for per-thread data use _Thread_local");
  if (const auto *call = dyn_cast<CallBase>(&instruction))
    checkCall(*call, refusals);
  else if (isa<VAArgInst, AddrSpaceCastInst, FuncletPadInst, CatchSwitchInst>(instruction))
    refusals.add(instruction,
                 Twine("the instruction '") + instruction.getOpcodeName() + "' is not supported",
                 "compile the source with cheri-cc");
}

void checkFunction(const Function &function, Refusals &refusals) {
  if (function.hasFnAttribute(Attribute::Naked) || function.hasPrefixData() ||
      function.hasPrologueData() || function.hasGC())
    refusals.add(function, "the naked function '" + function.getName() + "' cannot be checked",
                 "write it in C");
  if (!function.isIntrinsic() && !isAllowedConvention(function.getCallingConv()))
    refusals.add(function,
                 "the calling convention of '" + function.getName() + "' is not supported",
                 "use the default one");
  for (const Instruction &instruction : instructions(function))
    checkInstruction(instruction, refusals);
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
    if (global.hasSection() && global.getSection() != "llvm.metadata" &&
        !global.getSection().starts_with(".text"))
      refusals.add(global,
                   "'" + global.getName() + "' is placed in the section " + global.getSection(),
                   "remove the section attribute; for start-up code use "
                   "__attribute__((constructor))");
    if (global.getAddressSpace() != 0 ||
        (!global.isDeclaration() && !isAllowed(global.getValueType())))
      refusals.add(global, "'" + global.getName() + "' uses another address space",
                   "use plain pointers; for per-thread data use _Thread_local");
  }
  for (const Function &function : module)
    checkFunction(function, refusals);
}

} // namespace cheri::compiler
