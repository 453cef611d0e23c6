"""cheri-cc as a drop-in compiler, its refusals, and the reports of what it builds."""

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
}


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

    def test_the_compilers_own_names_are_reserved(self):
        source = 'void f(void) __asm__("cheri.check");\nint main(void) { f(); }'
        self.assertIn("reserved", self.refusal(self.write("main.c", source)))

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

    def test_results_of_different_layouts_are_different_signatures(self):
        self.write(
            "packed.ll",
            """define {i8, i128, i8, i128} @callee() { ret {i8, i128, i8, i128} zeroinitializer }
            @target = global ptr @callee
            define i32 @main() {
              %callee = load volatile ptr, ptr @target
              %result = call <{i8, i128, i8, i128}> %callee()
              ret i32 0
            }""",
        )
        self.succeed("clang-22", "-w", "-c", "-emit-llvm", "packed.ll")
        self.cc("packed.bc")
        self.assertIn("SEAL fault", self.run_command("./a.out").stderr)

    def test_damaged_bitcode_is_refused(self):
        self.cc("-c", self.write("answer.c", ANSWER))
        whole = (self.folder / "answer.o").read_bytes()
        (self.folder / "answer.o").write_bytes(whole[:200])
        self.assertIn("answer.o", self.refusal(self.write("main.c", MAIN), "answer.o"))


class DropInTest(ToolchainTest):
    def test_archives_from_gnu_ar_link_in_any_order(self):
        self.cc("-c", self.write("main.c", MAIN), self.write("answer.c", ANSWER))
        self.succeed("ar", "rcs", "libanswer.a", "answer.o")
        self.cc("@" + self.write("flags", "-L. -lanswer main.o -lm -Wl,--as-needed"))
        self.assertEqual(self.run_command("./a.out").returncode, 42)

    def test_libraries_may_share_a_dependency(self):
        self.cc("-shared", self.write("answer.c", ANSWER), "-o", "libanswer.so")
        for name in ("left", "right"):
            source = f"int answer(void);\nint {name}(void) {{ return answer(); }}"
            self.cc("-shared", self.write("side.c", source), "libanswer.so", f"-olib{name}.so")
        source = "int left(void), right(void);\nint main(void) { return left() + right(); }"
        self.cc(self.write("main.c", source), "-Wl,-L,.,-lleft,libright.so")
        self.assertEqual(self.run_command("./a.out").returncode, 84)

    def test_precompiled_headers_and_partial_links_work(self):
        self.cc("-O2", self.write("answer.h", "enum { kAnswer = 42 };"), "-o", "answer.pch")
        self.write("answer.c", "int answer(void) { return kAnswer; }")
        self.cc("-O2", "-include-pch", "answer.pch", "-r", "answer.c", "-o", "part.o")
        self.cc(self.write("main.c", MAIN), "part.o")
        self.assertEqual(self.run_command("./a.out").returncode, 42)

    def test_the_linker_flags_of_build_systems_are_accepted(self):
        self.cc("-c", self.write("main.c", MAIN), self.write("answer.c", ANSWER))
        self.succeed("ar", "rcs", "libanswer.a", "answer.o")
        flags = """-O2 -pthread -fPIC -std=c++20 -Wl,-z,relro,-znow,-O1,--build-id=sha1,-soname,x.so
            -Wl,-rpath -Wl,/lib -Xlinker --version-script=x.map -Wl,--hash-style=gnu,--no-undefined
            -Wl,--push-state,--whole-archive,libanswer.a,--pop-state libanswer.a"""
        self.cc("main.o", *flags.split())
        self.assertEqual(self.run_command("./a.out").returncode, 42)

    def test_unknown_flags_are_refused_at_the_link(self):
        self.cc("-c", self.write("main.c", MAIN), self.write("answer.c", ANSWER))
        for flag in ("-Wl,--no-such", "-Wl,-Tx.ld", "-Wl,-init,f", "-Wl,absent", "-fno-such"):
            with self.subTest(flag):
                named = flag.split(",")[1] if "," in flag else flag
                self.assertIn(f"'{named}'", self.refusal("main.o", "answer.o", flag))

    def test_dependency_files_name_the_object(self):
        self.write("answer.h", "")
        self.cc("-MMD", "-c", self.write("answer.c", '#include "answer.h"\n'), "-o", "out.o")
        self.assertEqual((self.folder / "out.d").read_text(), "out.o: answer.c answer.h\n")


class SpectreFlagTest(ToolchainTest):
    def recorded(self, compiling, linking):
        self.cc(*compiling, "-c", self.write("answer.c", ANSWER))
        self.cc(*linking, self.write("main.c", MAIN), "answer.o")
        return re.findall(rb"cheri-cc [\d.]+(.*?)\0", (self.folder / "a.out").read_bytes())

    def test_the_strongest_request_of_an_object_or_the_link_is_recorded(self):
        for compiling, linking, expected in (
            (["-fspectre=fence", "-fno-spectre"], [], b""),
            (["-fspectre"], ["-fno-spectre"], b" -fspectre=mask"),
            (["-fspectre=fence"], ["-fspectre=mask"], b" -fspectre=fence"),
            (["-fspectre=mask"], ["-fspectre=fence"], b" -fspectre=fence"),
        ):
            with self.subTest(compiling=compiling, linking=linking):
                self.assertEqual(self.recorded(compiling, linking), [expected])

    def test_an_unknown_mode_is_refused(self):
        self.assertIn("-fspectre=fence", self.refusal("-fspectre=all", self.write("main.c", MAIN)))


class ReportTest(ToolchainTest):
    def test_a_merged_check_reports_the_access_that_failed_with_its_frames(self):
        source = """#include <stdlib.h>
            static void fill(volatile int *fields) {
              fields[0] = 1;
              fields[2] = 3;
            }
            __attribute__((noinline)) void outer(volatile int *fields) { fill(fields); }
            int main(void) {
              int pair[2];
              outer(pair);
            }"""
        self.cc("-O2", self.write("bug.c", source))
        result = self.run_command("./a.out")
        self.assertEqual(result.returncode, FAULT_STATUS)
        self.assertRegex(result.stderr, r"store of 4 bytes .* 8-byte local .*pair")
        self.assertRegex(result.stderr, r"fill bug\.c:4\n.*outer bug\.c:6\n.*main bug\.c:9\n")
