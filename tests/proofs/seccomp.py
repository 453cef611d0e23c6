"""The meanings of a table of system calls and of a seccomp filter, as text in SMT-LIB."""

import os
import subprocess
from typing import NamedTuple

import z3
from proof import ROOT

PROBE = os.environ.get("FILTER_PROBE", ROOT / "build/tests/process/filter/filter-probe")

# From Linux's bpf_common.h, seccomp.h and audit.h.
LOAD, AND, RETURN, JUMP, JEQ, JGT, JGE, JSET = 0x20, 0x54, 0x06, 0x05, 0x15, 0x25, 0x35, 0x45
KILL, ERRNO, NOTIFY, ALLOW = 0x80000000, 0x50000, 0x7FC00000, 0x7FFF0000
X86_64, X32_BIT = 0xC000003E, 0x40000000

# These are in the order of the product's enumerations.
COMPARISONS = {
    "==": "=",
    "!=": "distinct",
    "<": "bvult",
    "<=": "bvule",
    ">": "bvugt",
    ">=": "bvuge",
}
WIDTHS = {
    "long": "{}",
    "int": "((_ sign_extend 32) ((_ extract 31 0) {}))",
    "unsigned": "((_ zero_extend 32) ((_ extract 31 0) {}))",
    "short": "((_ zero_extend 48) ((_ extract 15 0) {}))",
}

# `struct seccomp_data`, by words of 32 bits.
WIDE_INPUTS = ["ip", *(f"arg{index}" for index in range(6))]
WORDS = ["nr", "arch"] + [
    f"((_ extract {top} {top - 31}) {name})" for name in WIDE_INPUTS for top in (31, 63)
]
INPUTS = "(declare-const nr (_ BitVec 32)) (declare-const arch (_ BitVec 32))" + "".join(
    f"(declare-const {name} (_ BitVec 64))" for name in WIDE_INPUTS
)
BRANCHES = {
    JEQ: "(= {} {})",
    JGT: "(bvugt {} {})",
    JGE: "(bvuge {} {})",
    JSET: "(distinct (bvand {} {}) #x00000000)",
}


def word(number):
    return f"#x{number:08x}"


class Condition(NamedTuple):
    argument: int
    width: str
    comparison: str
    mask: int
    value: int

    def meaning(self):
        widened = WIDTHS[self.width].format(f"arg{self.argument}")
        masked = f"(bvand {widened} #x{self.mask:016x})"
        return f"({COMPARISONS[self.comparison]} {masked} #x{self.value:016x})"

    def numbers(self):
        kinds = list(WIDTHS).index(self.width), list(COMPARISONS).index(self.comparison)
        return self.argument, *kinds, self.mask, self.value


class Table(NamedTuple):
    """`calls` maps each number to its cases, which are pairs of conditions and an action."""

    calls: dict
    otherwise: int = NOTIFY

    def meaning(self):
        action = word(self.otherwise)
        for number, cases in self.calls.items():
            for conditions, verdict in reversed(cases):
                tests = " ".join(each.meaning() for each in conditions)
                action = f"(ite (and (= nr {word(number)}) {tests}) {word(verdict)} {action})"
        is_native = f"(and (= arch {word(X86_64)}) (bvult nr {word(X32_BIT)}))"
        return f"(ite {is_native} {action} {word(KILL)})"

    def numbers(self):
        def verdict(action):
            return {ALLOW: (0, 0), NOTIFY: (2, 0)}.get(action, (1, action - ERRNO))

        yield from (*verdict(self.otherwise), len(self.calls))
        for number, cases in self.calls.items():
            yield from (number, len(cases))
            for conditions, action in cases:
                yield from (*verdict(action), len(conditions))
                for each in conditions:
                    yield from each.numbers()


class Instruction(NamedTuple):
    code: int
    jt: int
    jf: int
    k: int


def meaning_of(instructions):
    """The action that a filter returns, or one that no table has where it runs past its end."""
    # Jumps go forwards, so one pass finds all that the accumulator can hold at each instruction.
    held = {0: {word(0): None}}
    steps = []
    for index, (code, jt, jf, k) in enumerate(instructions):
        for accumulator in held.get(index, ()):
            after = accumulator
            if code == LOAD:
                after = WORDS[k // 4]
            elif code == AND:
                after = f"(bvand {accumulator} {word(k)})"
            skips = {RETURN: [], LOAD: [0], AND: [0], JUMP: [k]}.get(code, [jt, jf])
            nexts = []
            for target in (index + 1 + skip for skip in skips):
                if target >= len(instructions):
                    nexts.append(word(1))
                    continue
                kept = "unread" if instructions[target].code in (LOAD, RETURN) else after
                held.setdefault(target, {})[kept] = None
                nexts.append(f"|{target} {kept}|")
            if code in BRANCHES:
                result = f"(ite {BRANCHES[code].format(after, word(k))} {nexts[0]} {nexts[1]})"
            else:
                (result,) = nexts or [word(k)]
            steps.append(f"(let ((|{index} {accumulator}| {result}))")
    return f"{' '.join(reversed(steps))} |0 {word(0)}|{')' * len(steps)}"


def agree(table, instructions):
    """The claim that the filter returns the table's action for every input."""
    (claim,) = z3.parse_smt2_string(
        f"{INPUTS} (assert (= {table.meaning()} {meaning_of(instructions)}))"
    )
    return claim


class Compiler:
    """The product's compiler and checker, through tests/process/filter/probe.cpp."""

    def __init__(self):
        self.process = subprocess.Popen(
            PROBE, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def close(self):
        self.process.communicate()

    def ask(self, *request):
        print(*request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the probe ended on {request}"
        return [int(each) for each in answer.split()]

    def compile(self, table):
        numbers = self.ask("compile", *table.numbers())
        return [Instruction(*numbers[at : at + 4]) for at in range(0, len(numbers), 4)]

    def accepts(self, index, instruction):
        """Whether the last filter would pass its check with that instruction changed."""
        return self.ask("check", index, *instruction) == [1]
