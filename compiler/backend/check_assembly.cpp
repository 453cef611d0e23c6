// Lowers each bounds check to a few instructions of inline assembly. As ordinary branches, checks
// would triple the number of blocks, and with it the time to compile; and their cold paths would
// keep values alive in registers.
//
// An assembly statement with side effects keeps its place among loads and stores. The exception
// would be a load that LLVM knows to be of constant memory, so code generation runs without the
// alias analysis that could tell it so.
#include "backend/code_generation.h"

#include "support/check_call.h"
#include "support/ir.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FormatVariadic.h>

using namespace llvm;

namespace cheri::compiler {
namespace {

// The operands of a check: $0 is a scratch register, $1 the table, $2 the tag and $3 the address.

constexpr const char *kCheckTemplate = R"(
  {0}
9:
  .pushsection cheri_cold, "ax", @progbits
  {1}
8:
  push $1
  push $2
  push $3
  push $${2}
  lea 9b(%rip), %rax
  jmp cheri.check_failed
  .popsection
)";

/// A failed check leaves its operands on the stack and comes here, with its own address in rax.
/// That becomes a return address, so to an unwinder it looks as if the check had made a call.
constexpr const char *kFailure = R"(
  .pushsection cheri_cold, "ax", @progbits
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

/// Compares the address, moved by `offset`, with a member of the descriptor.
std::string compare(int64_t offset, size_t member, StringRef jump) {
  if (offset == 0)
    return formatv("cmp {0}($1,$2), $3\n {1}\n", member, jump);
  return formatv("lea {0}($3), $0\n cmp {1}($1,$2), $0\n {2}\n", offset, member, jump);
}

std::string assemblyOf(const Bounds &bounds, uint32_t site) {
  std::string hot;
  std::string cold;
  for (const auto &[end, member] : {std::pair{bounds.loadEnd, offsetof(abi::Descriptor, loadEnd)},
                                    {bounds.storeEnd, offsetof(abi::Descriptor, storeEnd)}})
    if (end)
      hot += compare(*end - 1, member, "jae 8f");
  const size_t base = offsetof(abi::Descriptor, base);
  if (bounds.first > 0) {
    // An address that is itself within the base needs no addition. The rare other is retried.
    hot += compare(0, base, "jl 7f");
    cold = "7:\n" + compare(*bounds.first, base, "jge 9b");
  } else if (bounds.first) {
    hot += compare(*bounds.first, base, "jl 8f");
  }
  return formatv(kCheckTemplate, hot, cold, site);
}

/// The operands are the result, the table and the tag.
constexpr const char *kLiftNoTagsYet = R"(
  mov {0}($1,$2), $0
  test ${{0:k}, ${{0:k}
  jz 8f
9:
  .pushsection cheri_cold, "ax", @progbits
8:
  bt $${1}, $0
  jnc 9b
  mov {2}($1), $0
  lock or $0, {0}($1,$2)
  jmp 9b
  .popsection
)";

/// Replaces each call of the builtin `name` with the assembly that `textOf` gives for it. The first
/// `inputs` arguments are its operands, after one output.
void lower(Module &module, StringRef name, unsigned inputs,
           function_ref<std::string(const CallInst &)> textOf) {
  Function *builtin = module.getFunction(name);
  if (!builtin)
    return;
  std::string constraints = "=&r";
  for (unsigned index = 0; index < inputs; ++index)
    constraints += ",r";
  auto *type = FunctionType::get(Type::getInt64Ty(module.getContext()),
                                 builtin->getFunctionType()->params().take_front(inputs), false);
  for (User *user : make_early_inc_range(builtin->users())) {
    auto &call = *cast<CallInst>(user);
    replace(call, callInstead(call,
                              InlineAsm::get(type, textOf(call), constraints + ",~{flags}",
                                             /*hasSideEffects=*/true),
                              SmallVector<Value *>(call.arg_begin(), call.arg_begin() + inputs)));
  }
}

} // namespace

void lowerChecks(Module &module) {
  module.setModuleInlineAsm(
      formatv(kFailure, abi::kTableOffset, offsetof(abi::Context, fault)).str());
  lower(module, kCheck, 3, [](const CallInst &call) {
    const CheckCall check = CheckCall::of(call);
    return assemblyOf(check.bounds, check.site);
  });
  lower(module, kMaskForStore, 2, [](const CallInst &) {
    return formatv(kLiftNoTagsYet, offsetof(abi::Descriptor, tagMask), Log2_64(abi::kNoTagsYet),
                   static_cast<int64_t>(offsetof(abi::Context, tagMask) - abi::kTableOffset))
        .str();
  });
}

} // namespace cheri::compiler
