#include "arch/x86_64/registers.h"

#include "cheri/sandbox.h"

namespace cheri::arch {
namespace {

[[noreturn]] void landAfterSignal(const Landing *landing) {
  // The signal may have come between two x87 instructions.
  __builtin_ia32_emms();
  returnTo(landing);
}

} // namespace

[[gnu::naked, gnu::noinline]] abi::Word enter(abi::Context * /*context*/, const void * /*code*/,
                                              const abi::Word * /*arguments*/,
                                              abi::Invoker /*invoker*/, Landing * /*landing*/,
                                              void * /*flags*/) {
  asm(R"(
    lea 8(%rsp), %rax
    mov %rbx, 0(%r8)
    mov %rbp, 8(%r8)
    mov %r12, 16(%r8)
    mov %r13, 24(%r8)
    mov %r14, 32(%r8)
    mov %r15, 40(%r8)
    mov %rax, 48(%r8)
    movb $3, 0(%r9)
    cmpb $0, 1(%r9)
    jne cheriEnterAlerted
    jmp *%rcx
  )");
}

[[gnu::naked, gnu::noinline]] void returnTo(const Landing * /*landing*/) {
  asm(R"(
    mov 0(%rdi), %rbx
    mov 8(%rdi), %rbp
    mov 16(%rdi), %r12
    mov 24(%rdi), %r13
    mov 32(%rdi), %r14
    mov 40(%rdi), %r15
    mov 48(%rdi), %rax
    lea -8(%rax), %rsp
    ret
  )");
}

void Interrupted::divertTo(const Landing &landing) const {
  constexpr greg_t kRedZone = 128;
  constexpr greg_t kAlignment = 16;
  constexpr greg_t kReturnAddress = 8;
  greg_t &stack = registers_.gregs[REG_RSP];
  stack = ((stack - kRedZone) & -kAlignment) - kReturnAddress;
  registers_.gregs[REG_RDI] = reinterpret_cast<greg_t>(&landing);
  registers_.gregs[REG_RIP] = reinterpret_cast<greg_t>(&landAfterSignal);
}

} // namespace cheri::arch

// Sandboxed frames may keep a tag in a callee-saved register, so these are read before any changes.
[[gnu::naked]] void cheri::Thread::saveRegisters(Parking * /*into*/) noexcept {
  asm(R"(
    mov %rbx, 0(%rdi)
    mov %rbp, 8(%rdi)
    mov %r12, 16(%rdi)
    mov %r13, 24(%rdi)
    mov %r14, 32(%rdi)
    mov %r15, 40(%rdi)
    lea 8(%rsp), %rax
    mov %rax, 48(%rdi)
    ret
  )");
}
