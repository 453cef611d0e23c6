"""The seccomp filters that the compiler writes do what their tables say, for every input."""

import itertools

import seccomp
import z3
from proof import EFFORT, Proof
from seccomp import ALLOW, COMPARISONS, ERRNO, NOTIFY, WIDTHS, Condition, Table, agree

ALL = 2**64 - 1

# The compiler asks of each half of a mask whether it is empty, full or has the sign bit, and of
# each half of a value how it compares with zero and with the mask's.
MASKS = [ALL, 0xFFFFFFFF, ALL << 32 & ALL, 0x0FF00000_8000F00F, 0x0FF00000_0001F00F]
VALUES = [0, 0x5005, 0x80005005, 0x03300000_00005005, 0x0FF00000_80005005, 0x0FF00000_00005005]
VALUES += [0xFFFFFFFF_80005005, 0xFFFFFFFF_00005005]

MIXED = Table(
    {
        0: [([], ALLOW)],
        9: [
            ([Condition(1, "long", ">", ALL, 0x1_00000400)], ERRNO | 12),
            ([Condition(4, "int", "==", ALL, ALL), Condition(2, "int", "!=", 4, 0)], ALLOW),
        ],
        257: [
            ([Condition(0, "int", "<", 0xFF_FFFFFFFF, 0xFF_80000064)], ERRNO | 9),
            ([Condition(3, "short", "<=", ALL, 0o644)], ALLOW),
        ],
    }
)


def long_table(count):
    """A call whose first case ends `count` cases before the code that it jumps to."""
    conditions = [Condition(1, "unsigned", "!=", ALL, value) for value in range(count)]
    return Table({1: [([], ALLOW)], 16: [(conditions, ALLOW), ([conditions[0]], ERRNO | 1)]})


def mistakes_in(instruction):
    """Each way to get one field of the instruction slightly wrong."""
    code, jt, jf, k = instruction
    if code in seccomp.BRANCHES:
        yield from (instruction._replace(code=other) for other in seccomp.BRANCHES if other != code)
        yield instruction._replace(jt=jf, jf=jt)
        yield instruction._replace(jt=(jt + 1) % 256)
        yield instruction._replace(jf=(jf + 1) % 256)
    if code == seccomp.LOAD:
        yield from (instruction._replace(k=k ^ bit) for bit in (4, 8))
    else:
        yield from (instruction._replace(k=(k + step) % 2**32) for step in (1, -1))


def solve_small(formula):
    solver = z3.SimpleSolver()
    solver.set(rlimit=100 * EFFORT)
    solver.add(formula)
    return solver.check(), solver


class Filters(Proof):
    solve = staticmethod(solve_small)

    def setUp(self):
        self.compiler = seccomp.Compiler()
        self.addCleanup(self.compiler.close)

    def with_change(self, table, instructions, index, instruction):
        return agree(table, [*instructions[:index], instruction, *instructions[index + 1 :]])

    def test_each_kind_of_condition(self):
        kinds = itertools.product(WIDTHS, COMPARISONS, MASKS, VALUES)
        for index, kind in enumerate(kinds):
            table = Table({2: [([Condition(index % 6, *kind)], ALLOW)]})
            with self.subTest(kind):
                self.prove(agree(table, self.compiler.compile(table)))

    def test_cases_are_tried_in_order(self):
        self.prove(agree(MIXED, self.compiler.compile(MIXED)))

    def test_jumps_around_the_reach_of_a_branch(self):
        for count in (*range(124, 131), 300):
            table = long_table(count)
            with self.subTest(count):
                self.prove(agree(table, self.compiler.compile(table)))

    def test_a_long_jump_that_misses_is_found(self):
        table = long_table(140)
        instructions = self.compiler.compile(table)
        jumps = [at for at, each in enumerate(instructions) if each.code == seccomp.JUMP]
        far = max(jumps, key=lambda at: instructions[at].k)
        self.assertGreater(instructions[far].k, 255)
        wrapped = instructions[far]._replace(k=instructions[far].k % 256)
        self.refute(self.with_change(table, instructions, far, wrapped))
        self.assertFalse(self.compiler.accepts(far, wrapped))

    def test_the_search_finds_each_call(self):
        actions = itertools.cycle([ALLOW, ERRNO | 1, ALLOW, ALLOW, NOTIFY, ERRNO | 2, NOTIFY])
        numbers = [*range(60), *range(424, 440), seccomp.X32_BIT - 1]
        table = Table({each: [([], next(actions))] for each in numbers}, ERRNO | 38)
        self.prove(agree(table, self.compiler.compile(table)))

    def test_other_abis_are_ended_even_if_every_call_is_allowed(self):
        table = Table({}, ALLOW)
        instructions = self.compiler.compile(table)
        self.prove(agree(table, instructions))
        for guarded in (seccomp.X86_64, seccomp.X32_BIT):
            (at,) = (at for at, each in enumerate(instructions) if each.k == guarded)
            guard = instructions[at]
            native = guard.jt if guarded == seccomp.X86_64 else guard.jf
            unguarded = guard._replace(jt=native, jf=native)
            self.refute(self.with_change(table, instructions, at, unguarded))
            self.assertFalse(self.compiler.accepts(at, unguarded))

    def test_an_argument_of_the_wrong_width_is_found(self):
        def table(width):
            return Table({0: [([Condition(0, width, ">", ALL, 0x80000000)], ALLOW)]})

        for meant, used in itertools.permutations(WIDTHS, 2):
            self.refute(agree(table(meant), self.compiler.compile(table(used))))

    def test_the_checker_refuses_each_planted_mistake_that_z3_finds(self):
        instructions = self.compiler.compile(MIXED)
        for index, instruction in enumerate(instructions):
            found = 0
            for mistake in mistakes_in(instruction):
                claim = self.with_change(MIXED, instructions, index, mistake)
                if self.counterexample(claim) is not None:
                    found += 1
                    self.assertFalse(self.compiler.accepts(index, mistake), (index, mistake))
            self.assertGreater(found, 0, f"no change to instruction {index} matters")
            self.assertTrue(self.compiler.accepts(index, instruction))
