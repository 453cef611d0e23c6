// Lowers each bounds check to a few instructions of inline assembly. As ordinary branches, checks
// would triple the number of blocks, and with it the time to compile; and their cold paths would
// keep values alive in registers.
//
// An assembly statement with side effects keeps its place among loads and stores. The exception
// would be a load that LLVM knows to be of constant memory, so code generation runs without the
// alias analysis that could tell it so.
#include "backend/assembly.h"

#include "cheri/abi.h"
#include "support/ir.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// Their numbers in the assembly. Besides these, a check has the scratch register $0.
struct Operands {
  unsigned table;
  unsigned tag;
  unsigned address;
  /// Whether the address is also a result, which a comparison that fails replaces.
  bool masks;
};

/// A check that fails jumps to a stub of its own, which is only a call. The stub's place in its
/// subsection picks a record: where the check is, its site, and the registers of its operands.
constexpr const char *kCheckTemplate = R"(
  {0}
9:
  .pushsection cheri_cold, "ax", @progbits
  {1}
  .subsection 2
8:
  call cheri.check_failed
  .section .rodata.cheri_checks, "a", @progbits
  .long 9b - ., {2}
  .short .L${{{3}:V} | .L${{{4}:V} << 4 | .L${{{5}:V} << 8
  .popsection
)";

/// The operands are a register, the byte, the record, the limit, and perhaps the count and the
/// index. The byte is a memory operand so that one instruction finds its address. On the way to the
/// fault, the record's first word becomes the address of the whole check.
constexpr const char *kCachedTemplate = R"(
  {0}
9:
  .pushsection cheri_cold, "ax", @progbits
  {4}
8:
  {1} $0, $2
  subq $${2}, $2
  lea $2, %rdi
  mov $${3}, %esi
  lea 9b(%rip), %rax
  jmp cheri.cached_check_failed
  .popsection
)";

/// A cached check comes here with the place of its own code in rax, and its operands in the record
/// at rdi. For any other check, those are found from its stub. The place becomes a return address,
/// so to an unwinder it looks as if the check had made a call.
constexpr const char *kFailure = R"(
  .pushsection .rodata.cheri_checks, "a", @progbits
.Lrecords:
  .section cheri_cold, "ax", @progbits
  .subsection 2
.Lstubs:
  .subsection 0
cheri.cached_check_failed:
  mov (%rdi), %rdx
  mov 8(%rdi), %rcx
  mov 16(%rdi), %rdi
  jmp 1f
cheri.check_failed:
  .set .Lnumber, 16
  .irp register, r15,r14,r13,r12,r11,r10,r9,r8,rdi,rsi,rbp,rsp,rbx,rdx,rcx,rax
  .set .Lnumber, .Lnumber - 1
  .set .L\register, .Lnumber
  push %\register
  .endr
  # A record has twice the 5 bytes of a stub.
  mov 128(%rsp), %r8
  lea .Lstubs + 5(%rip), %rax
  sub %rax, %r8
  lea .Lrecords(%rip), %rax
  lea (%rax,%r8,2), %r8
  movzwl 8(%r8), %esi
  .irp register, rdi,rcx,rdx
  mov %esi, %eax
  and $15, %eax
  mov (%rsp,%rax,8), %\register
  shr $4, %esi
  .endr
  mov 4(%r8), %esi
  movslq (%r8), %rax
  add %r8, %rax
  add $136, %rsp
1:
  push %rax
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  sub ${0}, %rdi
  mov {1}(%rdi), %r11
  call {2}
  ud2
  .cfi_endproc
  .balign 8
cheri.nowhere:
  .quad {3}
  .popsection
)";

/// Not canonical, and not a user's address either if the high bits are ignored. Any offset that a
/// check allows leaves it so.
constexpr uint64_t kNowhere = 0x8000'c000'0000'0000;

/// Compares the address, moved by `offset`, with a member of the descriptor. `inScratch` is the
/// offset that the scratch register already has, or zero.
std::string compare(const Operands &with, int64_t offset, int64_t &inScratch, size_t member,
                    StringRef condition, StringRef label) {
  std::string text;
  if (offset != 0 && std::exchange(inScratch, offset) != offset)
    text = formatv("lea {0}(${1}), $0\n", offset, with.address);
  text += formatv("cmp {0}(${1},${2}), ${3}\n j{4} {5}\n", member, with.table, with.tag,
                  offset == 0 ? with.address : 0, condition, label);
  // A jump is predicted, but a conditional move waits for the flags.
  if (with.masks)
    text += formatv("cmov{0} cheri.nowhere(%rip), ${1}\n", condition, with.address);
  return text;
}

std::string assemblyOf(const CheckCall &check, const Operands &with) {
  const Bounds &bounds = check.bounds;
  std::string hot;
  std::string cold;
  int64_t inScratch = 0;
  for (const auto &[end, member] : {std::pair{bounds.loadEnd, offsetof(abi::Descriptor, loadEnd)},
                                    {bounds.storeEnd, offsetof(abi::Descriptor, storeEnd)}})
    if (end)
      hot += compare(with, *end - 1, inScratch, member, "ae", "8f");
  const size_t base = offsetof(abi::Descriptor, base);
  if (bounds.first > 0 && bounds.first != inScratch && !with.masks) {
    // An address that is itself within the base needs no addition. The rare other is retried.
    hot += compare(with, 0, inScratch, base, "l", "7f");
    cold = "7:\n" + compare(with, *bounds.first, inScratch, base, "ge", "9b") + "jmp 8f";
  } else if (bounds.first) {
    hot += compare(with, *bounds.first, inScratch, base, "l", "8f");
  }
  return formatv(kCheckTemplate, hot, cold, check.site, with.table, with.tag, with.address);
}

/// Replaces each call of the builtin `name` with what `lowered` makes in front of it.
void lower(Module &module, StringRef name, function_ref<Value *(CallInst &)> lowered) {
  if (Function *builtin = module.getFunction(name))
    for (User *user : make_early_inc_range(builtin->users()))
      replace(*cast<CallInst>(user), lowered(*cast<CallInst>(user)));
}

} // namespace

CallInst *assemble(IRBuilderBase &builder, StringRef text, Type *result, const Twine &constraints,
                   ArrayRef<Value *> operands) {
  const auto types = map_to_vector(operands, [](Value *each) { return each->getType(); });
  return builder.CreateCall(InlineAsm::get(FunctionType::get(result, types, false), text,
                                           (constraints + ",~{flags}").str(),
                                           /*hasSideEffects=*/true),
                            operands);
}

void setMemoryOperand(CallBase &call, unsigned index, Type *type) {
  call.addParamAttr(index, Attribute::get(call.getContext(), Attribute::ElementType, type));
}

void emitCachedCheck(CallInst &check, const CachedCheck &cached) {
  const CheckCall whole = CheckCall::of(check);
  const bool isRange = cached.kind == CachedCheck::Kind::Range;
  const std::string test =
      formatv("lea $1, $0\n {0} cmp $3, $0\n {1} 8f\n", isRange ? "sub $2, $0\n" : "",
              cached.kind == CachedCheck::Kind::Base ? "jl" : "jae");
  const std::string text =
      formatv(kCachedTemplate, cached.index ? "cmp $4, $5\n jae 7f" : test, isRange ? "add" : "mov",
              cached.offset, whole.site, cached.index ? "7:\n" + test + "jmp 9b" : "");

  IRBuilder<> builder(&check);
  SmallVector<Value *> operands{
      builder.CreatePtrAdd(whole.address, builder.getInt64(cached.offset)), cached.record,
      cached.limit};
  if (cached.index)
    operands.append({cached.count, cached.index});
  CallInst *call = assemble(builder, text, builder.getInt64Ty(),
                            cached.index ? "=&r,*m,*m,*m,*m,r" : "=&r,*m,*m,*m", operands);
  for (const auto [index, operand] : enumerate(operands))
    if (operand->getType()->isPointerTy())
      setMemoryOperand(*call, index, builder.getInt64Ty());
}

void lowerChecks(Module &module, bool resistsSpeculation) {
  module.setModuleInlineAsm(formatv(kFailure, abi::kTableOffset, offsetof(abi::Context, fault),
                                    targetInR11(resistsSpeculation), kNowhere)
                                .str());
  Type *word = Type::getInt64Ty(module.getContext());
  lower(module, kCheck, [&](CallInst &call) {
    const CheckCall check = CheckCall::of(call);
    IRBuilder<> builder(&call);
    return assemble(builder, assemblyOf(check, {1, 2, 3, false}), word, "=&r,r,r,r",
                    {check.table, check.tag, check.address});
  });
  lower(module, kMaskingCheck, [&](CallInst &call) {
    const CheckCall check = CheckCall::of(call);
    IRBuilder<> builder(&call);
    return builder.CreateExtractValue(
        assemble(builder, assemblyOf(check, {2, 3, 1, true}), StructType::get(word, call.getType()),
                 "=&r,=&r,r,r,1", {check.table, check.tag, check.address}),
        1);
  });
  for (const StringRef identity : {kOpaque, kLength})
    lower(module, identity, [](CallInst &call) { return call.getArgOperand(0); });
  if (Function *builtin = module.getFunction(kMaySkipChecks))
    while (!builtin->use_empty()) {
      auto *call = cast<CallInst>(builtin->user_back());
      SmallVector<WeakTrackingVH> operands(call->args());
      replaceAndRecursivelySimplify(call, ConstantInt::getTrue(module.getContext()));
      RecursivelyDeleteTriviallyDeadInstructionsPermissive(operands);
    }
}

} // namespace cheri::compiler
