"""The verifier accepts what cheri-cc makes of verified.c, and rejects each unsafe change to it."""

import os
import re
from pathlib import Path

from toolchain import HERE, ToolchainTest

VERIFY = Path(os.environ.get("VERIFY_IR", HERE.parent.parent / "build/tests/compiler/verify-ir"))
ABSENT = "-2147483648"
NAME = r"%[\w.]+"
CHECK = r"  call void @cheri\.check\(.*\n"
BOUNDS = rf"(@cheri\.check\(ptr %table, i64 {NAME}, ptr [^,]+)"
PRESENT = r"i32 (\d+)"
ANY = r"i32 -?\d+"


def moved(by):
    """Replaces the number in a pattern's second group, keeping the text of the first."""
    return lambda match: f"{match[1]}{int(match[2]) + by}"


def forced(outcome):
    return f"xor i1 {outcome}, false"


# For the function named, or for all, each match of the pattern gives one mutant.
DELETED = [
    (None, CHECK, ""),
    ("global", rf"icmp ugt i64 {NAME}, 396", forced("false")),
    ("masked", rf"and (i64 {NAME}), 63", r"add \1, 0"),
    ("local", rf"icmp (ult|slt) i64 {NAME}, {NAME}", forced("false")),
    ("array", rf"icmp ugt i64 {NAME}, \d{{9,}}", forced("false")),
    ("copy", rf"icmp [su]gt i64 {NAME}, {NAME}", forced("false")),
    ("copy", rf"icmp slt i64 {NAME}, 0", forced("false")),
    ("sum", rf"icmp [su]le i64 {NAME}, {NAME}", forced("true")),
    ("sum", rf"icmp ult i64 {NAME}, \d{{9,}}", forced("true")),
    ("sum", r"icmp (eq i64 %count, 0|ult i64 %count, 8)", forced("false")),
    ("indirect", rf"icmp ugt i64 {NAME}, \d+", forced("false")),
    ("indirect", rf"call swiftcc i32 {NAME}", "call swiftcc i32 %function"),
    ("local", rf"and i64 {NAME}, ({NAME})", r"add i64 \1, 0"),
]
WEAKENED = [
    (None, rf"({BOUNDS[1:-1]}, i32 )(\d+)", moved(1)),
    (None, rf"({BOUNDS[1:-1]}, {ANY}, i32 )(\d+)", moved(-1)),
    (None, rf"({BOUNDS[1:-1]}, {ANY}, {ANY}, i32 )(\d+)", moved(-1)),
    (None, rf"{BOUNDS}, i32 \d+", rf"\1, i32 {ABSENT}"),
    (None, rf"{BOUNDS}, ({ANY}), i32 {ABSENT}, ({PRESENT})", rf"\1, \2, \3, i32 {ABSENT}"),
    ("global", rf"(icmp ugt i64 {NAME}, )(396)", moved(1 << 20)),
    ("local", rf"(add i64 {NAME}, )(-32)", moved(32)),
    ("local", rf"(add i64 {NAME}, )(-28)", moved(29)),
    ("local", r"icmp slt", "icmp ult"),
    ("copy", r"icmp sgt", "icmp slt"),
    ("copy", rf"(getelementptr i8, ptr {NAME}, i64 )(16)(?=.*\n.* load .*\n.* icmp )", moved(-8)),
    ("sum", r"(shl i64 %count, )(2)", moved(-1)),
    ("sum", r"(and i64 %count, )(\d+)", moved(4)),
    ("sum", rf"(getelementptr i8, ptr {NAME}, i64 )(16)", moved(1)),
    ("sum", r"(add i64 %index\.\d+, )(1)", moved(1)),
    ("indirect", rf"(icmp ugt i64 {NAME}, )(\d+)", moved(1)),
]
MOVED = [
    (None, rf"({CHECK})((?:  .*\n)*?  (?:{NAME} = load|store) .* align 1\b.*\n)", r"\2\1"),
    ("freeing", rf"(  {NAME} = call {{ i64, i32 }}.*\n)({CHECK})", r"\2\1"),
    ("halves", rf"({CHECK})((?:.*\n)+?cond\.true:.*\n)", r"\2\1"),
]
FORGED = [
    ("global", r"(i32 \d+, i64 %\w+, i32 )(\d+)", moved(1 << 24)),
    ("copy", r"(getelementptr i8, ptr %table, i64) %\d+", r"\1 %size"),
    ("sum", r"(@cheri\.check\(ptr %table, i64) %\d+", r"\1 %count"),
    ("halves", r"(%mrv1 = insertvalue .*, i64) %tag", r"\1 %cond"),
    ("attach", r"trunc i64 %1 to i32", "ptrtoint ptr %next to i32"),
    ("attach", r"(@cheri\.store_tag\(ptr %table, i64) %0", r"\1 1048576"),
    ("attach", rf"(@cheri\.store_tag\(ptr %table, i64 %0, ptr) {NAME}", r"\1 %next"),
    ("assign", r"(@cheri\.shadow_of\(ptr %table, i64) %1", r"\1 %0"),
    ("assign", r"(@cheri\.store_\w+\(ptr %table, i64) %0", r"\1 %1"),
    ("assign", r"(i1 true, i32 )(16)", moved(4)),
    ("assign", r"(i1 true, i32 )(16)", moved(4096)),
    ("assign", rf"(i32 0, <2 x i32>) {NAME}", r"\1 <i32 0, i32 1048576>"),
    ("assign", rf"(getelementptr i8, ptr {NAME}, i64 )(8)", moved(2)),
    ("assign", rf"(getelementptr i8, ptr {NAME}, i64 )(8)", moved(4096)),
    ("local", rf"store volatile i64 {NAME}", "store volatile i64 4096"),
    ("local", r"(i32 %value, i64) %tag", r"\1 1048576"),
    ("indirect", r"(swiftself) %table(, ptr %argument, i64 %1)", r"\1 %argument\2"),
    ("freeing", r"(store i32 )%\d+", r"\g<1>1048576"),
]
UNSOUND_IN_THE_END = [
    ("global", r"shl i64 %index", "shl nuw i64 %index"),
    ("masked", r"and i64 %index, 63", "urem i64 %index, 0"),
    ("masked", r"and i64 %index, 63", "lshr i64 %index, 64"),
    ("masked", r"and i64 %index, 63", "call i64 @llvm.cttz.i64(i64 %index, i1 true)"),
    ("masked", r"and i64 %index, 63", "call range(i64 0, 64) i64 @llvm.bswap.i64(i64 %index)"),
    ("masked", r"and i64 %index, 63", "and i64 undef, 63"),
    ("local", rf"  store volatile i64 {NAME}.*\n(?=  fence)", ""),
    ("follow", rf"({NAME}) = call ptr @cheri\.shadow_of.*\n", r"\g<0>  store i32 0, ptr \1\n"),
    ("follow", rf"({CHECK})(?:.*\n)+?  {NAME} =(.*@cheri\.shadow_of.*\n)", r"  %early =\2\g<0>"),
    ("sum", r"(getelementptr i8, ptr %table, i64) %\d+", r"\1 -4096"),
    ("load", "entry:\n",
     "entry:\n  %bits = and i64 %0, 3\n"
     "  switch i64 %bits, label %never [i64 0, label %on  i64 3, label %on]\n"
     "never:\n  unreachable\non:\n"),
    ("store", r"  store i32 %value, ptr %to.*\n",
     "  call void @llvm.memset.p0.i64(ptr %to, i8 0, i64 -16, i1 false)\n"),
]  # fmt: skip
UNHARDENED = [
    ("halves", rf"({NAME}) = call ptr @cheri\.masking_check\((.*, ptr ({NAME}), i32.*)\n",
     r"%ignored = call ptr @cheri.masking_check(\2\n  \1 = getelementptr i8, ptr \3, i64 0\n"),
    ("local", r"  call void @llvm\.x86\.sse2\.lfence.*\n", ""),
    ("copy", r"  call void @llvm\.x86\.sse2\.lfence.*\n", ""),
    ("indirect", rf"select i1 {NAME}, i64 0, (i64 {NAME})", r"add \1, 0"),
    ("follow", r"(@cheri\.shadow_of\(.*, i1) false", r"\1 true"),
    ("attach", r"(@cheri\.store_tag\(.*, i1) false", r"\1 true"),
]  # fmt: skip
SAMPLES = re.findall(r"^SAMPLE .*?(\w+)\(", (HERE / "verified.c").read_text(), re.MULTILINE)


class VerifierTest(ToolchainTest):
    def compile(self, *flags, source=HERE / "verified.c"):
        self.cc("-O2", *flags, source, "--save-ir=saved.ll")
        return (self.folder / "saved.ll").read_text()

    def verify(self, text, *mode):
        return self.run_command(VERIFY, self.write("mutant.ll", text), *mode)

    def mutants(self, text, function, pattern, replacement):
        for name in [function] if function else SAMPLES:
            body = re.search(rf"@{name}\.sandboxed\(ptr swiftself %table.* {{\n[^$]*?\n}}\n", text)
            for match in re.compile(pattern).finditer(text, body.start(), body.end()):
                new = replacement(match) if callable(replacement) else match.expand(replacement)
                yield name, match[0], text[: match.start()] + new + text[match.end() :]

    def assert_all_caught(self, text, mutations, *mode):
        self.assertEqual(self.verify(text, *mode).returncode, 0)
        for mutation in mutations:
            mutants = list(self.mutants(text, *mutation))
            self.assertTrue(mutants, f"nothing matches {mutation[1]}")
            for name, original, mutant in mutants:
                with self.subTest(name, change=mutation[1], of=original):
                    result = self.verify(mutant, *mode)
                    self.assertEqual(result.returncode, 1, result.stderr)
                    self.assertRegex(result.stdout, rf"^{name}\.sandboxed: ")

    def test_deleted_checks_are_caught(self):
        self.assert_all_caught(self.compile(), DELETED)

    def test_weakened_checks_are_caught(self):
        self.assert_all_caught(self.compile(), WEAKENED)

    def test_moved_checks_are_caught(self):
        self.assert_all_caught(self.compile(), MOVED)

    def test_forged_tags_and_descriptors_are_caught(self):
        self.assert_all_caught(self.compile(), FORGED)

    def test_what_the_code_generator_or_the_machine_would_make_unsafe_is_caught(self):
        self.assert_all_caught(self.compile(), UNSOUND_IN_THE_END)

    def test_what_is_not_on_an_allow_list_is_caught(self):
        text = self.compile() + "declare i32 @getpid()\n"
        lines = [
            "%x = call i32 @getpid()",
            'call void asm sideeffect "syscall", ""()',
            "%x = call ptr @llvm.frameaddress.p0(i32 0)",
            "call void @llvm.x86.sse.ldmxcsr(ptr %from)",
            "%x = alloca i8",
            "store ptr %from, ptr %table",
            "%x = getelementptr i8, ptr %table, i64 -4024\n  store ptr %from, ptr %x",
            "store i8 0, ptr @cheri.code",
        ]
        self.assert_all_caught(
            text, [("load", "entry:\n", f"entry:\n  {line}\n") for line in lines]
        )

    def test_lost_masks_and_barriers_are_caught_only_under_speculation(self):
        text = self.compile("-fspectre")
        self.assert_all_caught(text, UNHARDENED, "speculative")
        unfenced = re.sub(r"  call void @llvm\.x86\.sse2\.lfence.*\n", "", text)
        self.assertEqual(self.verify(unfenced).returncode, 0)

    def test_ordinary_code_is_not_safe_under_speculation(self):
        text = self.compile()
        self.assertIn("may be mispredicted", self.verify(text, "speculative").stdout)
        retpolines = ",+retpoline-indirect-calls,+retpoline-indirect-branches"
        text = re.sub(r'("target-features"="[^"]*)', rf"\1{retpolines}", text)
        self.assertRegex(self.verify(text, "speculative").stdout, r"(?m)^load\.\w+: no check")

    def test_an_index_that_a_branch_has_clamped_is_fenced(self):
        source = self.write(
            "clamp.c",
            "char table[16]; volatile int seen; char *volatile escaped = table;\n"
            "__attribute__((noinline)) int pick(unsigned long index) {\n"
            "  if (index > 15) { seen = 1; index = 0; }\n"
            "  return table[index];\n"
            "}\n"
            "int main(int count, char **words) { return pick(count); }\n",
        )
        body = re.search(r"@pick\.\w+\(.* {\n[^$]*?\n}\n", self.compile("-fspectre", source=source))
        self.assertRegex(body[0], "lfence|masking_check")

    def test_masking_needs_no_barrier_in_a_loop_but_fencing_does(self):
        objdump = self.succeed("clang-22", "-print-prog-name=llvm-objdump").strip()
        for flag, fences in [("-fspectre", False), ("-fspectre=fence", True)]:
            self.cc("-O2", flag, HERE / "verified.c", "-o", "hardened")
            code = self.succeed(objdump, "--disassemble-symbols=sum.sandboxed", "hardened")
            self.assertEqual(("lfence" in code, "cmov" in code), (fences, not fences))

    def test_a_proof_that_it_cannot_follow_gets_its_check_back(self):
        # The optimiser drops the check of `wide` by reading every value in `narrow`.
        source = self.write(
            "lookup.c",
            "static const unsigned char narrow[4] = {2, 0, 1, 2};\n"
            "static const int wide[3] = {7, 8, 9};\n"
            "int main(int count, char **words) { return wide[narrow[count & 3]] - 7; }\n",
        )
        text = self.compile(source=source)
        self.assertIn("!cheri.restored", text)
        self.assertEqual(self.verify(text).returncode, 0)
        self.succeed("./a.out")
