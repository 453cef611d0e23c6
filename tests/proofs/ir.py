"""Reads functions from LLVM IR text, and finds their loops."""

import re
from dataclasses import dataclass

NAME = r'(?:[-\w.$]+|"[^"]*")'
# Promises to the optimiser are dropped: arithmetic wraps here, as it does in the processor.
FLAGS = re.compile(
    r"\b(?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|tail|swiftcc|fastcc"
    r"|noundef|zeroext|signext|range\([^)]*\)) "
)


def split(text):
    """Splits at the commas that are outside all brackets and quotes."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def type_of(operand):
    return re.match(rf"<[^>]*>|\{{.*?\}}|\[.*\]|%?{NAME}", operand)[0]


def width_of(kind):
    """The bits of an integer or a pointer, and None for any other type."""
    if kind == "ptr":
        return 64
    return int(kind[1:]) if re.fullmatch(r"i\d+", kind) else None


def size_of(kind):
    if many := re.fullmatch(r"[<\[](\d+) x (.*)[>\]]", kind):
        return int(many[1]) * size_of(many[2])
    if width_of(kind) is None:
        raise NotImplementedError(f"the size of {kind}")
    return (width_of(kind) + 7) // 8


@dataclass
class Instruction:
    result: str | None
    opcode: str
    rest: str
    line: str

    @staticmethod
    def parse(line):
        text = FLAGS.sub("", re.sub(r", !.*", "", line.strip()))
        return Instruction(*re.fullmatch(rf"(?:(%{NAME}) = )?(\w+) ?(.*)", text).groups(), line)


class Function:
    def __init__(self, text):
        self.text = text
        head, *lines, _ = re.sub(
            r"\[\n[^]]*]", lambda cases: " ".join(cases[0].split()), text
        ).split("\n")
        parameters = split(re.search(rf"@{NAME}\((.*)\)", head.split(" personality ")[0])[1])
        self.parameters = {each.split()[-1]: type_of(each) for each in parameters}
        # An entry block without a label takes the next free number.
        label = f"%{sum(name[1:].isdigit() for name in self.parameters)}"
        self.blocks = {}
        for line in lines:
            if found := re.match(rf"({NAME}):", line):
                label = f"%{found[1]}"
            elif line.strip() and not line.strip().startswith(("#dbg", ";")):
                self.blocks.setdefault(label, []).append(Instruction.parse(line))
        self.order = []
        self.loops = {}
        self._visit(next(iter(self.blocks)), [])

    @staticmethod
    def named(module, name):
        return Function(re.search(rf"(?ms)^define [^\n]*@{re.escape(name)}\(.*?^}}", module)[0])

    def instructions(self):
        return [instruction for block in self.blocks.values() for instruction in block]

    def successors(self, label):
        return re.findall(rf"label (%{NAME})", self.blocks[label][-1].rest)

    def _visit(self, label, path):
        """Fills `order`, in reverse postorder, and `loops`, with the blocks of each by header."""
        path = [*path, label]
        for successor in self.successors(label):
            if successor in path:
                self._grow(self.loops.setdefault(successor, {successor}), label)
            elif successor not in self.order:
                self._visit(successor, path)
        self.order.insert(0, label)

    def _grow(self, loop, label):
        if label in loop:
            return
        if label == next(iter(self.blocks)):
            raise NotImplementedError("a loop with two entries")
        loop.add(label)
        for other in self.blocks:
            if label in self.successors(other):
                self._grow(loop, other)
