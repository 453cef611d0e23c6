"""Runs the disassembly of a function on symbols, one path at a time."""

import functools
import itertools
import operator
import re
import subprocess

import z3
from executor import Access, fresh, initial_memory
from ir import split
from operations import COMPARISONS, resize
from proof import output_of

JUMPS = {
    "je": "eq", "jne": "ne",
    "jb": "ult", "jbe": "ule", "ja": "ugt", "jae": "uge",
    "jl": "slt", "jle": "sle", "jg": "sgt", "jge": "sge",
}  # fmt: skip
WIDTHS = {"b": 8, "w": 16, "l": 32, "q": 64}
FAILURES = ("cheri.check_failed", "cheri.cached_check_failed")
# A path ends when it comes to one instruction more often than this.
ITERATIONS = 2
ARITHMETIC = {"add": operator.add, "and": operator.and_, "sub": operator.sub, "xor": operator.xor}

# Each name of a register: the whole register, and how many of its low bits.
REGISTERS = {}
for names in (
    *(f"{x}l {x}x e{x}x r{x}x" for x in "abcd"),
    *(f"{x}l {x} e{x} r{x}" for x in ("si", "di", "bp")),
    *(f"r{n}b r{n}w r{n}d r{n}" for n in range(8, 16)),
):
    for name, width in zip(names.split(), WIDTHS.values(), strict=True):
        REGISTERS[f"%{name}"] = (names.split()[-1], width)


class Listing:
    """The disassembly of a library, which is given as its bytes."""

    def __init__(self, library):
        self.library = library
        self.objdump = output_of("clang-22", "-print-prog-name=llvm-objdump").strip()
        self.code, self.following = {}, {}
        self.word = functools.cache(self._read_word)
        text = self._disassemble()
        self.symbols = {n: int(a, 16) for a, n in re.findall(r"(?m)^(\w+) <(.*)>:$", text)}

    def _dump(self, *options):
        command = [self.objdump, *options, "-"]
        return subprocess.check_output(command, input=self.library).decode()

    def _disassemble(self, *options):
        text = self._dump("-d", "--no-show-raw-insn", *options)
        lines = re.findall(r"(?m)^ *([0-9a-f]+):\s+([^#<\n]*)", text)
        code = {int(address, 16): " ".join(line.split()) for address, line in lines}
        self.code |= code
        self.following |= itertools.pairwise(code)
        return text

    def instruction(self, at):
        # Data among the code puts the disassembler out of step.
        if at not in self.code:
            self._disassemble(f"--start-address={at}")
        return self.code[at]

    def _read_word(self, at):
        """The 8 bytes of data that lie among the code at `at`."""
        text = self._dump("-d", "-z", f"--start-address={at}", f"--stop-address={at + 8}")
        digits = "".join(re.findall(r"(?m)^ *[0-9a-f]+:((?: [0-9a-f]{2})+)", text))
        return int.from_bytes(bytes.fromhex(digits)[:8], "little")


class Run:
    """One call: its `accesses`, and the conditions under which it `returns` or `faults`.

    `edits` replaces instructions, by address. Loads that `is_stable` refuses give arbitrary values.
    If it `mispredicts`, each conditional jump goes both ways whatever the flags say.
    `reports` has the condition, address, tag and table of each fault of a cached check.
    A path also ends at a call, whose condition and target are in `calls`.
    """

    def __init__(self, listing, name, registers, is_stable, edits=None, mispredicts=False):
        self.listing, self.is_stable, self.edits = listing, is_stable, edits or {}
        self.accesses, self.returns, self.faults, self.reports = [], [], [], []
        self.calls = []
        self.mispredicts = mispredicts
        self.visited = set()
        self._walk(listing.symbols[name], dict(registers), z3.BoolVal(True))

    def _walk(self, at, registers, when):
        # Beside the registers, it holds the frame's words and how often each instruction has run.
        failures = [self.listing.symbols[name] for name in FAILURES]
        while at not in failures:
            self.visited.add(at)
            registers[at] = registers.get(at, 0) + 1
            if registers[at] > ITERATIONS:
                return
            mnemonic, _, rest = self.edits.get(at, self.listing.instruction(at)).partition(" ")
            at = self.listing.following.get(at)
            if mnemonic == "retq":
                self.returns.append(when)
                return
            if mnemonic == "callq" and int(rest, 16) not in failures:
                self.calls.append((when, int(rest, 16)))
                return
            if mnemonic in ("jmp", "callq"):
                at = int(rest, 16)
            elif mnemonic in JUMPS:
                taken = COMPARISONS[JUMPS[mnemonic]](*registers["compared"])
                taken = fresh(1) == 1 if self.mispredicts else taken
                self._walk(int(rest, 16), dict(registers), z3.And(when, taken))
                when = z3.And(when, z3.Not(taken))
            elif move := re.fullmatch(r"cmov(\w+)q (\S+)\(%rip\), %(\w+)", f"{mnemonic} {rest}"):
                moves = COMPARISONS[JUMPS[f"j{move[1]}"]](*registers["compared"])
                constant = self.listing.word(at + int(move[2], 16))
                registers[move[3]] = z3.If(moves, z3.BitVecVal(constant, 64), registers[move[3]])
            elif mnemonic == "leaq" and (record := re.fullmatch(r"(\S+)\(%rsp\), %rdi", rest)):
                words = (f"{int(record[1], 16) + 8 * index:#x}(%rsp)" for index in range(3))
                self.reports.append((when, *(registers[word] for word in words)))
            # Only the way to a call pushes, to pass on the operands.
            elif mnemonic != "pushq" and not (mnemonic == "leaq" and "(%rip)" in rest):
                self._step(mnemonic, split(rest), registers, when)
        self.faults.append(when)

    def _step(self, mnemonic, operands, registers, when):
        def address_of(operand):
            offset, parts = re.fullmatch(r"(.*)\((.*)\)", operand).groups()
            base, index, scale = [*parts.split(","), "", ""][:3]
            scaled = read(index, 64) * int(scale or 1) if index else 0
            return (read(base, 64) if base else 0) + scaled + int(offset or "0", 16)

        def read(operand, width):
            if operand.startswith("$"):
                return z3.BitVecVal(int(operand[1:], 16), width)
            if operand.endswith("(%rsp)"):
                return registers[operand]
            if operand in REGISTERS:
                return resize(registers.setdefault(REGISTERS[operand][0], fresh(64)), width)
            address = address_of(operand)
            self.accesses.append(Access(when, False, address, width // 8))
            return initial_memory(address, width) if self.is_stable(address) else fresh(width)

        def write(operand, value):
            if operand.endswith("(%rsp)"):
                registers[operand] = value
                return
            if operand not in REGISTERS:
                self.accesses.append(Access(when, True, address_of(operand), value.size() // 8))
                return
            whole, width = REGISTERS[operand]
            registers[whole] = resize(value, 64) if width >= 32 else fresh(64)

        width = WIDTHS.get(mnemonic[-1])
        match mnemonic[:-1], operands:
            case "mov", [source, target]:
                write(target, read(source, width))
            case "movzb" | "movzw", [source, target]:
                write(target, resize(read(source, WIDTHS[mnemonic[-2]]), width))
            case "movs", [source, "%xmm0"] if mnemonic == "movsd":
                read(source, 64)
            case "nop" | "no", _:
                pass
            case "lea", [source, target]:
                write(target, resize(address_of(source), width))
            case "cmp", [right, left]:
                registers["compared"] = read(left, width), read(right, width)
            case "test", [right, left]:
                registers["compared"] = read(left, width) & read(right, width), 0
            case "xor", [source, target] if source == target:
                write(target, z3.BitVecVal(0, width))
                registers["compared"] = None
            case "shr", [source, target]:
                write(target, z3.LShR(read(target, width), read(source, width)))
                registers["compared"] = None
            case operation, [source, target] if operation in ARITHMETIC:
                left, right = read(target, width), read(source, width)
                write(target, ARITHMETIC[operation](left, right))
                registers["compared"] = (left, right) if operation == "sub" else None
            case "adc", [source, target]:
                total = read(target, width) + read(source, width)
                write(target, z3.If(z3.ULT(*registers.pop("compared")), total + 1, total))
            case move, [source, target] if move.startswith("cmov"):
                moves = COMPARISONS[JUMPS[f"j{move[4:]}"]](*registers["compared"])
                write(target, z3.If(moves, read(source, width), read(target, width)))
            case _:
                raise NotImplementedError(f"{mnemonic} {', '.join(operands)}")
