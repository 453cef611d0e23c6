// Lowers each bounds check to a few instructions of inline assembly. As ordinary branches, checks
// would triple the number of blocks, and with it the time to compile; and their cold paths would
// keep values alive in registers.
//
// An assembly statement with side effects keeps its place among loads and stores. The exception
// would be a load that LLVM knows to be of constant memory, so code generation runs without the
// alias analysis that could tell it so.
#include "backend/code_generation.h"

#include "support/check_call.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FormatVariadic.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

// The operands of a check: $0 is a scratch register, $1 the table, $2 the tag and $3 the address.

/// A failed check leaves its operands on the stack and comes here, with its own address in rax.
/// That becomes a return address, so to an unwinder it looks as if the check had made a call.
constexpr StringLiteral kFailure = R"(
  .pushsection cheri_failures, "ax", @progbits
cheri.check_failed:
  pop %rsi
  pop %rdx
  pop %rcx
  pop %rdi
  push %rax
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  sub ${0}, %rdi
  call *{1}(%rdi)
  ud2
  .cfi_endproc
  .popsection
)";

std::string compare(int64_t offset, size_t member, StringRef failsIf) {
  if (offset == 0)
    return formatv("cmp {0}($1,$2), $3\n j{1} 8f\n", member, failsIf);
  return formatv("lea {0}($3), $0\n cmp {1}($1,$2), $0\n j{2} 8f\n", offset, member, failsIf);
}

std::string assemblyOf(const Bounds &bounds, uint32_t site) {
  std::string text;
  if (bounds.first)
    text += compare(*bounds.first, offsetof(abi::Descriptor, base), "l");
  for (const auto &[end, member] : {std::pair{bounds.loadEnd, offsetof(abi::Descriptor, loadEnd)},
                                    {bounds.storeEnd, offsetof(abi::Descriptor, storeEnd)}})
    if (end)
      text += compare(*end - 1, member, "ae");
  return text + formatv(R"(9:
    .pushsection cheri_failures, "ax", @progbits
    8: push $1
    push $2
    push $3
    push $${0}
    lea 9b(%rip), %rax
    jmp cheri.check_failed
    .popsection)",
                        site)
                    .str();
}

} // namespace

void lowerChecks(Module &module) {
  Function *check = module.getFunction(kCheck);
  if (!check)
    return;
  module.setModuleInlineAsm(
      formatv(kFailure.data(), abi::kTableOffset, offsetof(abi::Context, fault)).str());
  for (User *user : make_early_inc_range(check->users())) {
    auto &call = *cast<CallInst>(user);
    const CheckCall parts = CheckCall::of(call);
    IRBuilder<> builder(&call);
    auto *type = FunctionType::get(
        builder.getInt64Ty(),
        {parts.table->getType(), parts.tag->getType(), parts.address->getType()}, false);
    builder.CreateCall(InlineAsm::get(type, assemblyOf(parts.bounds, parts.site),
                                      "=&r,r,r,r,~{flags}",
                                      /*hasSideEffects=*/true),
                       {parts.table, parts.tag, parts.address});
    call.eraseFromParent();
  }
}

} // namespace cheri::compiler
