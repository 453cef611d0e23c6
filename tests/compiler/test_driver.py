"""cheri-cc as a drop-in compiler, and the reports of what it builds."""

import hashlib
import re

from toolchain import BIN, FAULT_STATUS, ToolchainTest

MAIN = "int answer(void);\nint main(void) { return answer(); }\n"
ANSWER = "int answer(void) { return 42; }\n"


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

    def test_each_linked_library_has_its_own_handle(self):
        self.cc("-shared", self.write("left.c", "int start(void) { return 42; }"), "-olibleft.so")
        self.cc("-shared", self.write("right.c", "int start(void) { return 1; }"), "-olibright.so")
        source = """#include <dlfcn.h>
            int main(void) {
              void *left = dlopen("plugins/libleft.so.1", RTLD_NOW);
              void *right = dlopen("libright.so", RTLD_NOW);
              return right && !dlsym(right, "start") ? ((int (*)(void))dlsym(left, "start"))() : 0;
            }"""
        self.cc(self.write("main.c", source), "-L.", "-lleft", "-lright")
        self.assertEqual(self.run_command("./a.out").returncode, 42)

    def test_assembly_is_accepted_only_if_nothing_comes_of_it(self):
        source = '.section .note.GNU-stack,"",%progbits\n#ifndef NO_ASM\n.text\nret\n#endif\n'
        self.cc("-c", "-MD", "-DNO_ASM", self.write("fast.S", source))
        self.assertIn("fast.S", (self.folder / "fast.d").read_text())
        self.cc(self.write("main.c", MAIN), self.write("answer.c", ANSWER), "fast.o")
        self.assertEqual(self.run_command("./a.out").returncode, 42)
        for name in ("fast.S", self.write("name.s", ".globl a\na:"), self.write("bad.s", "?")):
            self.assertIn(f"{name}: assembly cannot be checked", self.refusal("-c", name))

    def test_cheri_c_needs_no_header_but_stddef(self):
        source = """#include <stddef.h>
            int main(void) {
              static char bytes[16];
              char *__capability part = __builtin_cheri_bounds_set(bytes + 2, 4);
              __uintcap_t word = (__intcap_t)__builtin_cheri_offset_increment(part, 1);
              ptraddr_t base = __builtin_cheri_base_get((char *)word);
              char *less = __builtin_cheri_perms_and(part, __CHERI_CAP_PERMISSION_PERMIT_LOAD__);
              *(char *)word = 42;
              return base == __builtin_cheri_address_get(bytes) + 2 &&
                     __builtin_cheri_length_get(part) == 4 &&
                     __builtin_cheri_subset_test(part, less) &&
                     !__builtin_cheri_equal_exact(part, less) &&
                     !__builtin_cheri_tag_get(__builtin_cheri_tag_clear(part)) ? less[1] : 0;
            }"""
        for name, standard in (("main.c", "c89"), ("main.cpp", "c++11")):
            self.cc(f"-std={standard}", "-pedantic", "-Wall", "-Werror", self.write(name, source))
            self.assertEqual(self.run_command("./a.out").returncode, 42)

    def test_a_sandbox_class_needs_only_an_old_glibc(self):
        self.cc("-shared", self.write("answer.c", ANSWER), "-o", "libanswer.so")
        needed = re.findall(r"GLIBC_2\.(\d+)", self.succeed("readelf", "-V", "libanswer.so"))
        self.assertLessEqual(max(map(int, needed)), 17)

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

    def test_inputs_are_listed_as_the_link_would_find_them(self):
        self.cc("-c", self.write("main.c", MAIN), self.write("answer.c", ANSWER))
        self.succeed("ar", "rcsT", "libanswer.a", "answer.o")
        self.write("inner", "-L. -lanswer -lm")
        listed = self.cc("--print-inputs", "main.o", "@" + self.write("outer", "@inner"))
        files = {(self.folder / line).resolve() for line in listed.splitlines()}
        self.assertEqual(
            {file.name for file in files if file.parent == self.folder.resolve()},
            {"outer", "inner", "main.o", "libanswer.a", "answer.o"},
        )
        self.assertIn((BIN / "cheri-cc").resolve(), files)
        self.assertFalse((self.folder / "a.out").exists())

    def test_a_function_of_the_jni_is_inlined_if_the_table_is_the_sysroots(self):
        source = self.write(
            "version.c",
            "#include <jni.h>\njint Java_A_f(JNIEnv *env) { return (*env)->GetVersion(env); }\n",
        )
        self.cc("-O2", "-shared", source, "--save-ir=saved.ll", "-o", "libversion.so")
        text = (self.folder / "saved.ll").read_text()
        body = text.split("@Java_A_f.sandboxed(ptr swiftself")[1].split("\n}\n")[0]
        self.assertRegex(body, r"call \{ i64, i32 \} %")
        self.assertNotRegex(body, r"call swiftcc i32 @")
        self.assertRegex(body, r"call swiftcc i32 %")

    def test_no_function_of_the_jni_makes_the_link_start_again(self):
        self.cc("-shared", self.write("answer.c", ANSWER), "--save-ir=saved.ll", "-o", "lib.so")
        text = (self.folder / "saved.ll").read_text()
        self.assertIn("SetDoubleField", text)
        self.assertNotIn("cheri-caution", text)


class ReplacesFlagTest(ToolchainTest):
    def test_inspect_lists_the_checksums_of_files_and_those_given(self):
        self.succeed("cc", "-shared", self.write("answer.c", ANSWER), "-o", "plain.so")
        checksum = hashlib.sha256((self.folder / "plain.so").read_bytes()).hexdigest()
        flags = ("--replaces=plain.so", "--replaces=SHA256:" + "F" * 64)
        self.cc("-shared", *flags, "answer.c", "-o", "libanswer.so")
        self.assertIn(
            f"it replaces:\n  sha256:{checksum}\n  sha256:{'f' * 64}\n",
            self.succeed(BIN / "cheri-jni", "inspect", "libanswer.so"),
        )
        refusal = self.refusal("-shared", "answer.c", "--replaces=libanswer.so")
        self.assertIn("not a plain library", refusal)

    def test_what_names_no_plain_library_is_refused(self):
        self.cc("-c", self.write("answer.c", ANSWER))
        for value, cause in (
            ("sha256:12", "64 hexadecimal digits"),
            ("absent.so", "cannot read"),
            ("answer.c", "not a plain library"),
        ):
            with self.subTest(value):
                self.assertIn(cause, self.refusal("-shared", "answer.o", f"--replaces={value}"))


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
    def test_a_check_in_a_loop_reports_its_access_and_line(self):
        source = """#include <stdlib.h>
            __attribute__((noinline)) long walk(const int *links, long at) {
              while (at >= 0)
                at += links[at + 1] + 1;
              return at;
            }
            int main(int count, char **arguments) { return walk(calloc(10, 4 * count), 0); }"""
        self.cc("-O2", self.write("bug.c", source))
        result = self.run_command("./a.out")
        self.assertEqual(result.returncode, FAULT_STATUS)
        self.assertRegex(
            result.stderr, r"load of 4 bytes .* 0 bytes past the end of the 40-byte heap"
        )
        self.assertRegex(result.stderr, r"walk .*bug.c:4\b.*\n.*main .*bug.c:7\b")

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

    def test_a_report_is_right_whichever_registers_the_check_has(self):
        blocks = range(12)
        source = f"""#include <stdlib.h>
            int main(int count, char **arguments) {{
              const int bad = atoi(arguments[1]);
              {" ".join(f"volatile char *p{n} = malloc({20 + n});" for n in blocks)}
              {" ".join(f"p{n} += (bad == {n}) * {20 + 2 * n};" for n in blocks)}
              {" ".join(f"*p{n} = 1;" for _ in range(2) for n in blocks)}
            }}"""
        self.cc("-O2", self.write("bug.c", source))
        for n in blocks:
            with self.subTest(n):
                report = self.run_command("./a.out", str(n)).stderr
                self.assertRegex(report, rf" {n} bytes? past the end of the {20 + n}-byte heap")
