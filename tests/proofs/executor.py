"""Runs a function of LLVM IR on symbols, along all its paths at once.

Whatever it cannot follow is an arbitrary value or an error, so a proof errs towards failing.
"""

import copy
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

import z3
from ir import NAME, size_of, split, type_of, width_of
from operations import BINARY, COMPARISONS, INTRINSICS, bit, resize, symbols_in

SERIAL = itertools.count()


def fresh(width):
    """An arbitrary integer. Vectors and aggregates, which have no width here, are all None."""
    return z3.BitVec(f"any{next(SERIAL)}", width) if width else None


def initial_memory(address, width=64):
    return z3.Function(f"memory{width}", address.sort(), z3.BitVecSort(width))(z3.simplify(address))


@dataclass
class Access:
    """It happens if `when` holds."""

    when: z3.BoolRef
    is_store: bool
    address: z3.BitVecRef
    size: z3.BitVecRef | int
    value: z3.BitVecRef | None = None
    in_loop: bool = False


@dataclass
class Call:
    when: z3.BoolRef
    callee: str
    arguments: list
    accesses_before: int


def merge(choices):
    """The value of whichever (condition, value) holds, given that one does."""
    *others, (_, result) = choices
    for condition, value in others:
        result = None if value is None else z3.If(condition, value, result)
    return result


class Execution:
    """One call of a function: its `accesses`, `calls` and `returns`.

    Loads from addresses that `is_stable` accepts see `initial_memory` and this call's stores, which
    must not overlap in part. Any other load gives an arbitrary value, as under a data race.
    A path ends at a call of `stop_at`. Loops are summed up by induction, unless `unroll` is given:
    then a path ends if it goes round more often than that, so a claim must include `returned`.
    """

    def __init__(self, function, arguments, is_stable=lambda _: True, stop_at=None, unroll=None):
        self.function, self.is_stable = function, is_stable
        self.stop_at, self.unroll = stop_at, unroll
        self.values = dict(zip(function.parameters, arguments, strict=True))
        self.accesses, self.calls, self.returns = [], [], []
        self.stable_stores = []
        self.when = z3.BoolVal(True)
        self.depth = 0
        # For each block, the ways into it so far: a condition, and the values of its phis.
        self.edges = defaultdict(list, {function.order[0]: [(self.when, {})]})
        self._run(function.order)

    @property
    def result(self):
        return merge(self.returns)

    @property
    def returned(self):
        return z3.Or([when for when, _ in self.returns])

    def _run(self, labels, header=None):
        done = set()
        for label in self.function.order:
            if label not in labels or label in done or not self.edges[label]:
                continue
            if label in self.function.loops and label != header:
                self.depth += 1
                (self._unroll if self.unroll else self._induct)(label)
                self.depth -= 1
                done |= self.function.loops[label]
            else:
                self._run_block(label)

    def _enter(self, label):
        edges = self.edges.pop(label)
        phis = {name: merge([(when, phis[name]) for when, phis in edges]) for name in edges[0][1]}
        return z3.Or([when for when, _ in edges]), phis

    def _unroll(self, header):
        loop = self.function.loops[header]
        names = [each.result for label in loop for each in self.function.blocks[label]]
        rounds = []
        while self.edges[header] and len(rounds) < self.unroll:
            entered = z3.Or([when for when, _ in self.edges[header]])
            self._run(loop, header)
            rounds.insert(0, (entered, dict(self.values)))
        self.edges.pop(header, None)
        # After the loop, each path sees the values of its own last round.
        for name in filter(self.values.__contains__, names):
            self.values[name] = merge([(entered, values[name]) for entered, values in rounds])

    def _iterate(self, header, when, phis):
        """Runs a loop's body once. Gives the condition for going round again, and the next phis."""
        self.edges[header] = [(when, phis)]
        self._run(self.function.loops[header], header)
        return self._enter(header) if self.edges[header] else (z3.BoolVal(False), phis)

    def _scratch(self):
        scratch = copy.copy(self)
        scratch.values, scratch.edges = dict(self.values), defaultdict(list)
        scratch.accesses, scratch.calls, scratch.returns = [], [], []
        return scratch

    def _induct(self, header):
        """Runs iteration `k`, for an arbitrary `k`, given that earlier ones went round again.

        A phi that grows by an invariant step is `start + k * step`, and any other is arbitrary.
        That each j < k went round is assumed for just a few j: that can lose a proof, not fake one.
        """
        when, starts = self._enter(header)
        first_inside = next(SERIAL)

        def is_invariant(term):
            names = [name for name in symbols_in(term) if re.fullmatch(r"any\d+", name)]
            return all(int(name[3:]) < first_inside for name in names)

        def arbitrary():
            return {name: None if v is None else fresh(v.size()) for name, v in starts.items()}

        before = arbitrary()
        _, after = self._scratch()._iterate(header, z3.BoolVal(True), before)
        steps = {n: z3.simplify(after[n] - v) for n, v in before.items() if v is not None}
        steps = {name: step for name, step in steps.items() if is_invariant(step)}

        def phis_at(k):
            return arbitrary() | {n: starts[n] + resize(k, s.size()) * s for n, s in steps.items()}

        k = fresh(64)
        for j in [k - 1, *self._guess_last_iterations(header, phis_at)]:
            goes_round, _ = self._scratch()._iterate(header, z3.BoolVal(True), phis_at(j))
            when = z3.And(when, z3.Implies(z3.ULT(j, k), goes_round))
        self._iterate(header, when, phis_at(k))

    def _guess_last_iterations(self, header, phis_at):
        """Where the two sides of each exit test meet."""
        loop = self.function.loops[header]
        exits = [label for label in loop if set(self.function.successors(label)) - loop]
        tested = {split(self.function.blocks[label][-1].rest)[0].split()[-1] for label in exits}
        first, second = self._scratch(), self._scratch()
        for k, scratch in enumerate((first, second)):
            scratch._iterate(header, z3.BoolVal(True), phis_at(z3.BitVecVal(k, 64)))
        for test in self.function.instructions():
            if test.opcode != "icmp" or test.result not in tested & first.values.keys():
                continue
            predicate, operands = test.rest.split(" ", 1)
            gap, next_gap = (a - b for a, b in (s.pair(operands) for s in (first, second)))
            step = z3.simplify(next_gap - gap)
            if z3.is_bv_value(step) and (step := step.as_signed_long()) != 0:
                meeting = resize(z3.UDiv(-gap if step > 0 else gap, abs(step)), 64)
                yield from [meeting] if predicate in ("eq", "ne") else [meeting, meeting + 1]

    def _run_block(self, label):
        self.when, phis = self._enter(label)
        self.values |= phis
        *body, last = self.function.blocks[label]
        for instruction in body:
            if self.stop_at and f"@{self.stop_at}(" in instruction.rest:
                return
            if instruction.opcode != "phi":
                self.values[instruction.result] = self._evaluate(instruction)
        self._leave(label, last)

    def _leave(self, label, last):
        targets = self.function.successors(label)
        if last.opcode == "ret":
            self.returns.append((self.when, None if last.rest == "void" else self.typed(last.rest)))
        elif last.opcode == "br" and len(targets) == 1:
            self._jump(label, targets[0], True)
        elif last.opcode == "br":
            for target, truth in zip(targets, (1, 0), strict=True):
                self._jump(label, target, self.typed(split(last.rest)[0]) == truth)
        elif last.opcode == "switch":
            value = self.typed(split(last.rest)[0])
            cases = [value == int(n) for n in re.findall(r"i\d+ (-?\d+),", last.rest.split("[")[1])]
            for target, condition in zip(targets, [z3.Not(z3.Or(cases)), *cases], strict=True):
                self._jump(label, target, condition)
        elif last.opcode != "unreachable":
            raise NotImplementedError(last.line)

    def _jump(self, source, target, condition):
        phis = {}
        for phi in self.function.blocks[target]:
            if phi.opcode == "phi":
                kind = type_of(phi.rest)
                ways = [split(way[1:-1]) for way in split(phi.rest[len(kind) :])]
                phis[phi.result] = self.value(kind, next(v for v, way in ways if way == source))
        self.edges[target].append((z3.And(self.when, condition), phis))

    def value(self, kind, text):
        width = width_of(kind)
        text = {"true": "1", "false": "0", "null": "0"}.get(text, text)
        if width is None:
            return None
        if text.startswith("%"):
            return self.values[text]
        return z3.BitVecVal(int(text), width) if re.fullmatch(r"-?\d+", text) else fresh(width)

    def typed(self, operand):
        return self.value(type_of(operand), operand.split()[-1])

    def pair(self, operands):
        left, right = split(operands)
        return self.typed(left), self.value(type_of(left), right)

    def _evaluate(self, instruction):
        opcode, rest = instruction.opcode, instruction.rest
        operands = split(rest)
        if opcode in BINARY:
            left, right = self.pair(rest)
            return None if left is None else BINARY[opcode](left, right)
        match opcode:
            case "icmp":
                predicate, rest = rest.split(" ", 1)
                left, right = self.pair(rest)
                return None if left is None else bit(COMPARISONS[predicate](left, right))
            case "zext" | "sext" | "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast":
                source, kind = rest.rsplit(" to ", 1)
                value, width = self.typed(source), width_of(kind)
                return (
                    fresh(width)
                    if value is None or not width
                    else resize(value, width, opcode == "sext")
                )
            case "freeze":
                return self.typed(rest)
            case "select":
                condition, yes, no = map(self.typed, operands)
                return None if yes is None else z3.If(condition == 1, yes, no)
            case "getelementptr":
                return self._element(*operands)
            case "load":
                return self._load(
                    operands[0], self.typed(re.sub(r" (acquire|monotonic)$", "", operands[1]))
                )
            case "store":
                return self._store(*operands[:2])
            case "call":
                return self._call(rest)
            case "extractelement":
                return fresh(width_of(type_of(rest)[1:-1].split(" x ")[1]))
            case "insertelement" | "shufflevector" | "insertvalue" | "fence":
                return None
        raise NotImplementedError(instruction.line)

    def _element(self, kind, pointer, *indices):
        address = self.typed(pointer)
        for index in indices:
            address += resize(self.typed(index), 64, signed=True) * size_of(kind)
            kind = kind.partition(" x ")[2][:-1]
        return address

    def _load(self, kind, address):
        self.accesses.append(Access(self.when, False, address, size_of(kind), None, self.depth > 0))
        if not width_of(kind) or not self.is_stable(address):
            return fresh(width_of(kind))
        value = initial_memory(address, width_of(kind))
        for store in self.stable_stores:
            if store.size == size_of(kind):
                value = z3.If(z3.And(store.when, store.address == address), store.value, value)
        return value

    def _store(self, source, pointer):
        address, size = self.typed(pointer), size_of(type_of(source))
        self.accesses.append(
            Access(self.when, True, address, size, self.typed(source), self.depth > 0)
        )
        if self.is_stable(address):
            if self.depth and not self.unroll:
                raise NotImplementedError("induction over stable memory")
            self.stable_stores.append(self.accesses[-1])

    def _assemble(self, text, arguments):
        """Inline assembly whose operand 0 is its result, and which compares and subtracts."""
        operands, carry = [fresh(64), *arguments], fresh(1)
        for line in text.split("\\0A"):
            found = re.fullmatch(r"(cmp|sbb) \$(\d), \$(\d)", line.strip())
            if not found or (found[1] == "sbb" and found[3] != "0"):
                raise NotImplementedError(line)
            right, left = operands[int(found[2])], operands[int(found[3])]
            if found[1] == "cmp":
                carry = bit(z3.ULT(left, right))
            else:
                operands[0], carry = left - right - resize(carry, 64), fresh(1)
        return operands[0]

    def _call(self, rest):
        if assembly := re.match(r'i64 asm "([^"]*)", "=r(?:,re?)+,~[^"]*"\((.*)\)', rest):
            return self._assemble(assembly[1], map(self.typed, split(assembly[2])))
        callee, arguments = re.search(rf"([@%]{NAME})\((.*)\)", rest).groups()
        arguments = [self.typed(argument) for argument in split(arguments)]
        if callee in ("@cheri.opaque", "@cheri.length"):
            return arguments[0]
        if callee == "@cheri.shadow_of":
            # Some place that is found from the table. test_tags.py proves which.
            return arguments[0] + fresh(64)
        for name, meaning in INTRINSICS.items():
            if callee.startswith(f"@llvm.{name}.i"):
                return meaning(*arguments)
        if re.match(r"@llvm\.mem(cpy|move|set)\.", callee):
            self.accesses.append(Access(self.when, True, arguments[0], arguments[2]))
            if "memset" not in callee:
                self.accesses.append(Access(self.when, False, arguments[1], arguments[2]))
        else:
            self.calls.append(Call(self.when, callee, arguments, len(self.accesses)))
        return fresh(width_of(type_of(rest)))
