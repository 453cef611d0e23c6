"""Bitcode that no C compiler would write is refused, or faults."""

from toolchain import FAULT_STATUS, ToolchainTest

MODULE = """
target triple = "x86_64-unknown-linux-musl"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128\
-f80:128-n8:16:32:64-S128"
@small = global [16 x i8] zeroinitializer
@sixteen = global i64 16
{outside}
define i32 @main() {{
  %n = load volatile i64, ptr @sixteen
  {body}
  ret i32 0
}}
"""
STORE = """
  %element = getelementptr inbounds i8, ptr @small, i64 %index
  store volatile i8 1, ptr %element
"""

# A name, the fault, the body of main, and what stands outside it.
FAULTING = (
    ("range", "BOUNDS", "%index = load i64, ptr @sixteen, !range !{i64 0, i64 8}" + STORE, ""),
    (
        "range of a result",
        "BOUNDS",
        "%index = call range(i64 0, 8) i64 @same(i64 %n)" + STORE,
        "define range(i64 0, 8) i64 @same(i64 %x) noinline speculatable { ret i64 %x }",
    ),
    (
        "flags of arithmetic",
        "BOUNDS",
        """%byte = trunc nuw nsw i64 %n to i8
        %negative = shl nuw nsw i8 %byte, 3
        %index = zext nneg i8 %negative to i64"""
        + STORE,
        "",
    ),
    (
        "attributes that steer code generation",
        "BOUNDS",
        "call void @f(i64 %n)",
        """define void @f(i64 %index) noinline safestack sspreq "probe-stack"="abort" "split-stack"
        "fentry-call"="true" "target-features"="+soft-float,-sse,+reserve-r13" {"""
        + STORE
        + "ret void }",
    ),
    (
        "alias outside its object",
        "BOUNDS",
        "store i8 1, ptr @far",
        "@far = alias i8, getelementptr inbounds (i8, ptr @small, i64 4096)",
    ),
    (
        "alias inside a function",
        "SEAL",
        "call void @inside()",
        "@inside = alias void (), getelementptr (i8, ptr @main, i64 1)",
    ),
    ("store through poison", "TAG", "store volatile i8 1, ptr poison", ""),
    ("call of undef", "TAG", "call void undef()", ""),
    (
        "call of a block",
        "TAG",
        "call void blockaddress(@f, %block)()",
        "define void @f() { br label %block \n block: ret void }",
    ),
    (
        "masked pointer",
        "BOUNDS",
        """%masked = call ptr @llvm.ptrmask(ptr @small, i64 -1099511627776)
        store volatile i8 1, ptr %masked""",
        "",
    ),
    (
        "stack restored above its frame",
        "STACK_OVERFLOW",
        """%saved = call ptr @llvm.stacksave()
        %above = getelementptr i8, ptr %saved, i64 65536
        call void @llvm.stackrestore(ptr %above)
        %array = alloca i8, i64 %n
        store volatile i8 1, ptr %array""",
        "",
    ),
    (
        "structure by value that the callee takes by address",
        "BOUNDS",
        "call void @f(ptr byval([4096 x i8]) @small)",
        "define void @f(ptr %p) noinline { store [3 x i64] zeroinitializer, ptr %p ret void }",
    ),
    (
        "result of another layout",
        "SEAL",
        """%callee = load volatile ptr, ptr @target
        %result = call <{i8, i128, i8, i128}> %callee()""",
        """define {i8, i128, i8, i128} @f() { ret {i8, i128, i8, i128} zeroinitializer }
        @target = global ptr @f""",
    ),
)

# The complaint, the body of main, and what stands outside it.
REFUSED = (
    ("naked", "", "define void @f() prologue i8 204 { ret void }"),
    ("calling convention", 'call i32 @main() ["deopt"(i64 %n)]', ""),
    ("'va_arg' instruction", "va_arg ptr @small, i64", ""),
    ("'alloca' instruction", "alloca swifterror ptr", ""),
    ("'alloca' instruction", "alloca i8, i128 18446744073709551616", ""),
    (
        "'call' instruction",
        "call void @llvm.memset(ptr @small, i8 0, i128 18446744073709551617, i1 0)",
        "",
    ),
    ("kind of constant", "store i8 1, ptr ptrauth (ptr @small, i32 0)", ""),
    ("kind of constant", "store i8 1, ptr addrspacecast (ptr addrspace(257) null to ptr)", ""),
    ("kind of constant", "", "@unchecked = global ptr no_cfi @main"),
    ("llvm.addressofreturnaddress", "call ptr @llvm.addressofreturnaddress.p0()", ""),
    (
        "llvm.vp.store",
        "call void @llvm.vp.store(<32 x i8> undef, ptr @small, <32 x i1> undef, i32 32)",
        "",
    ),
    ("indirect function", "", "define ptr @r() { ret ptr null } @f = ifunc void (), ptr @r"),
    ("reserved", "call void @cheri.fault(i8 99)", "declare void @cheri.fault(i8)"),
    (
        "undefined reference",
        "store i8 1, ptr @fixed",
        "@fixed = external global i8, !absolute_symbol !{i64 4096, i64 4097}",
    ),
    (
        "not a plain address",
        "load volatile i32, ptr @half",
        "@half = global i32 ptrtoint (ptr @main to i32)",
    ),
    (
        "Cannot select",
        """%key = load volatile <2 x i64>, ptr @small
        %mixed = call <2 x i64> @llvm.x86.aesni.aesimc(<2 x i64> %key)
        store volatile <2 x i64> %mixed, ptr @small""",
        "",
    ),
)


class BitcodeTest(ToolchainTest):
    def assemble(self, body, outside):
        self.write("main.ll", MODULE.format(body=body, outside=outside))
        self.succeed("llvm-as-22", "main.ll")
        return "main.bc"

    def test_false_promises_and_forged_addresses_fault(self):
        for name, fault, body, outside in FAULTING:
            with self.subTest(name):
                self.cc(self.assemble(body, outside))
                result = self.run_command("./a.out")
                self.assertEqual(result.returncode, FAULT_STATUS, result.stderr)
                self.assertIn(f" {fault} fault", result.stderr)

    def test_what_cannot_be_checked_is_refused(self):
        for complaint, body, outside in REFUSED:
            with self.subTest(body or outside):
                self.assertIn(complaint, self.refusal(self.assemble(body, outside)))
                self.assertFalse((self.folder / "a.out").exists())
