"""Source that attacks the compiler or the checks is refused, or faults."""

import re

from toolchain import FAULT_STATUS, ToolchainTest

MAIN = "int answer(void);\nint main(void) { return answer(); }\n"
ANSWER = "int answer(void) { return 42; }\n"

# Each construct is on line 2.
REFUSED = {
    "inline assembly 'syscall'": 'void f(void) {\n __asm__("syscall"); }',
    "inline assembly 'mov": 'void f(long *p) {\n __asm__("movq $1, %0" : "=m"(*p)); }',
    "inline assembly 'mov ${1:k}": 'void f(long x) {\n asm("mov %k1,%k0" : "+r"(x) : "r"(x)); }',
    "jumps": 'void f(void) {\n __asm__ goto("jmp %l0" :::: out); out:; }',
    "file-scope assembly": '\n__asm__(".byte 0xc3");',
    "address space": "int f(void) {\n return *(int __seg_fs *)0; }",
    "section": '\n__attribute__((section(".init_array"))) long x = 1;',
    "naked": '\n__attribute__((naked)) void f(void) { __asm__(""); }',
    "calling convention": "\n__attribute__((ms_abi)) void f(void) {}",
    "llvm.eh.sjlj.longjmp": "void f(void **b) {\n __builtin_longjmp(b, 1); }",
    "llvm.x86.sse.ldmxcsr": "void f(void) {\n __builtin_ia32_ldmxcsr(0); }",
    "llvm.write_register": 'register long top __asm__("rsp");\nvoid f(void) { top = 0; }',
    "llvm.eh.return": "void f(void *to) {\n __builtin_eh_return(0L, to); }",
    "llvm.eh.dwarf.cfa": "void *f(void) {\n return __builtin_dwarf_cfa(); }",
    "llvm.thread.pointer": "void *f(void) {\n return __builtin_thread_pointer(); }",
    "llvm.x86.flags.write": "void f(void) {\n __builtin_ia32_writeeflags_u64(0x400); }",
    "llvm.x86.fxrstor": "void f(void *from) {\n __builtin_ia32_fxrstor(from); }",
    "llvm.x86.wrfsbase": '\n[[gnu::target("fsgsbase")]] void f() { __builtin_ia32_wrfsbase64(0); }',
    "section .init": '#pragma clang section text=".init"\nvoid f(void) {}',
    "too strictly aligned": "\n__attribute__((aligned(1 << 28))) void f(void) {}",
}

# Each is joined with OVERFLOW, and would replace a helper, a table or a check if it could.
NAMESAKES = """
    void *memmove(void *to, const void *from, unsigned long size) { __builtin_trap(); }
    char memset_[64] __asm__("memset") = {0xcc};
    __attribute__((used)) __int128 __divti3(__int128 a, __int128 b) { __builtin_trap(); }
    void raw(void) __asm__("\\001__divti3"); void raw(void) { __builtin_trap(); } void *kept = raw;
    long cheri_class[64] = {1}; void *kept = cheri_class;
    long __cheri_host(int service, unsigned operation, ...) { return 0; }
    void odd(void) __asm__("a\\n.byte 0xcc\\n"); void odd(void) {} void *kept = odd;
    _Pragma("comment(lib, \\"absent\\")")
"""
OVERFLOW = """
    void *kept, *volatile sink;
    char small[16], large[32];
    volatile __int128 wide = 48, three = 3;
    int main(void) {
      sink = kept;
      __builtin_memmove(small, large, wide / three);
      __builtin_memset(small, 0, wide / three + 1);
    }"""

# Each is joined with MAIN.
REFUSED_NAMES = {
    "'cheri.check' is reserved": 'void f() __asm__("cheri.check"); int answer() { f(); return 0; }',
    "'__cheri_entry_main' is reserved": "long __cheri_entry_main = 1;" + ANSWER,
    "multiply defined": "double __cheri_entry_start(double x) { return x; }" + ANSWER,
    "invalid bitcode: llvm intrinsics": 'void f(void) __asm__("llvm.f"); void f(void) {}',
    "invalid bitcode: invalid linkage": 'long list[3] __asm__("llvm.global_ctors") = {1};',
    "reference to '__cheri_host'": "long __cheri_host(); int (*volatile host)() = (void *)"
    "__cheri_host; int answer(void) { return host(); }",
    "reference to '__cheri_member'": "int __cheri_member(int); int answer() { return "
    "__cheri_member(1); }",
    "__cheri_host is malformed": "long __cheri_host(int, unsigned, ...); int answer(void) { return "
    "__cheri_host(99, 0); }",
}


class LiesTest(ToolchainTest):
    def test_lies_fault_unoptimised(self):
        self.check_cases("hostile.c", "-O0")

    def test_lies_fault_optimised(self):
        self.check_cases("hostile.c", "-O2")

    def assert_overflow_faults(self, source):
        self.cc("-O2", "-w", self.write("main.c", source))
        result = self.run_command("./a.out")
        self.assertEqual(result.returncode, FAULT_STATUS, result.stderr)
        self.assertRegex(result.stderr, "BOUNDS fault: store .* 16-byte global 'small'")

    def test_namesakes_of_the_runtimes_symbols_replace_nothing(self):
        for namesake in NAMESAKES.strip().splitlines():
            with self.subTest(namesake):
                self.assert_overflow_faults(namesake + OVERFLOW)

    def test_registers_cannot_be_named(self):
        self.assert_overflow_faults(
            """char small[16];
            int main(int count, char **words) {
              register long table __asm__("r13");
              __asm__ volatile("" : "=r"(table));
              if (table != 0)
                return 1;
              __asm__ volatile("" : "+r"(table) : : "rsp");
              small[count + 15] = 1;
            }"""
        )

    def test_a_forged_member_widens_nothing(self):
        self.assert_overflow_faults(
            """char small[16];
            char *__cheri_member(char *, long, const char *, _Bool);
            int main(void) { __cheri_member(small, -1, 0, 1)[16] = 1; }"""
        )


class RefusalTest(ToolchainTest):
    def test_unsupported_source_is_refused_with_its_line_and_a_remedy(self):
        for construct, source in REFUSED.items():
            with self.subTest(construct):
                message = self.refusal("-O2", "-c", self.write("bad.c", source))
                self.assertRegex(message, rf"bad\.c:2\b.*{re.escape(construct)}.*\n  note: ")
                self.assertFalse((self.folder / "bad.o").exists())

    def test_undefined_symbols_never_bind_to_the_host(self):
        source = (
            "int gnu_get_libc_version(void);\nint main(void) { return gnu_get_libc_version(); }"
        )
        message = self.refusal(self.write("main.c", source))
        self.assertRegex(message, r"main\.c:\d.*undefined reference to 'gnu_get_libc_version'")

    def test_wide_vectors_do_not_cross_function_pointers(self):
        source = """typedef long Wide __attribute__((vector_size(32)));
            Wide (*volatile make)(void);
            int main(void) { return make()[0]; }"""
        self.assertRegex(self.refusal("-mavx", self.write("main.c", source)), "main.c:3.*vector")

    def test_native_code_is_refused_in_every_form(self):
        self.write("main.c", MAIN)
        self.succeed("clang-22", "-c", "-fPIC", self.write("answer.c", ANSWER))
        self.succeed("ar", "rcs", "libanswer.a", "answer.o")
        self.succeed("clang-22", "-shared", "answer.o", "-o", "answer.so")
        for native in ("answer.o", "libanswer.a", "answer.so"):
            with self.subTest(native):
                self.assertRegex(self.refusal("main.c", native), f"{native}.* was not built by")
        self.assertIn("assembly", self.refusal("main.c", self.write("answer.s", "ret")))

    def test_foreign_bitcode_is_checked_again_at_the_link(self):
        source = 'int answer(void) { __asm__("syscall"); return 0; }'
        self.succeed("clang-22", "-c", "-emit-llvm", self.write("answer.c", source))
        self.assertIn("syscall", self.refusal(self.write("main.c", MAIN), "answer.bc"))

    def test_damaged_bitcode_is_refused(self):
        self.cc("-c", self.write("answer.c", ANSWER))
        whole = (self.folder / "answer.o").read_bytes()
        (self.folder / "answer.o").write_bytes(whole[:200])
        self.assertIn("answer.o", self.refusal(self.write("main.c", MAIN), "answer.o"))

    def test_the_names_of_the_compiler_and_the_sysroot_cannot_be_misused(self):
        for complaint, source in REFUSED_NAMES.items():
            with self.subTest(complaint):
                self.assertIn(complaint, self.refusal("-w", self.write("main.c", MAIN + source)))

    def test_a_native_linker_script_or_object_cannot_ride_on_a_linker_flag(self):
        self.succeed("clang-22", "-c", self.write("answer.c", ANSWER), "-o", "native")
        self.write("main.c", MAIN)
        self.write("libscript.a", "INPUT(native)")
        self.assertIn("native was not built by", self.refusal("main.c", "-Wl,native"))
        self.assertIn("native was not built by", self.refusal("main.c", "-L.", "-l:native"))
        self.assertIn("libscript.a", self.refusal("main.c", "-L.", "-lscript"))
