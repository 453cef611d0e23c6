"""What the proofs share: the solver, the compilers, and the meaning of "in bounds"."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import z3
from executor import Execution, initial_memory
from integers import Translation
from ir import Function, width_of
from operations import resize, symbols_in

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STAGE = Path(os.environ.get("STAGE", ROOT / "build/stage"))
# In Z3's own steps, so that a verdict does not depend on the machine's load.
EFFORT = 1_000_000
TABLE = z3.BitVec("table", 64)


def output_of(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def sandboxed(source, *options):
    """The final IR and the bytes of the sandbox class that cheri-cc makes of `source`."""
    with tempfile.TemporaryDirectory() as folder:
        c, ir, library = (Path(folder, name) for name in ("sample.c", "sample.ll", "libsample.so"))
        c.write_text(source)
        output_of(
            STAGE / "bin/cheri-cc", "-O2", "-shared", f"--save-ir={ir}", *options, "-o", library, c
        )
        return ir.read_text(), library.read_bytes()


def native(source, *options):
    """The IR of C++ that includes the product's own sources."""
    folders = (
        *("libcheri-jni/include", "libcheri-jni/src", "libcheri-jni/src/arch/x86_64/include"),
        *("policy/include", "policy/src"),
    )
    return output_of(
        *("clang++-22", "-std=c++20", "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-S"),
        *("-w", "-emit-llvm", *options, *(f"-I{ROOT / folder}" for folder in folders)),
        *("-o-", "-xc++", "-"),
        text=source,
    )


def call(module, name, *arguments, **options):
    return Execution(Function.named(module, name), arguments, **options)


def within(address, size, base, end):
    """Whether the bytes lie from `base` up to `end`, in numbers too wide to wrap."""
    size = z3.BitVecVal(size, 64) if isinstance(size, int) else size
    address, size, base, end = (resize(value, 65) for value in (address, size, base, end))
    return z3.And(z3.ULE(base, address), z3.ULE(address + size, end))


def is_machine_state(address):
    """The context, the descriptors and the shadow, which compiled code finds from the table."""
    return "table" in symbols_in(address, with_conditions=False)


class Capability:
    """An arbitrary address with an arbitrary descriptor, laid out as `abi::Descriptor`."""

    def __init__(self, name):
        self.address, self.tag = z3.BitVecs(f"{name} {name}_tag", 64)
        self.base, self.load_end, self.store_end = (
            initial_memory(TABLE + self.tag + offset) for offset in (0, 8, 16)
        )
        # All that is assumed of a descriptor. It need not be consistent: a race may tear it.
        self.invariant = z3.And(self.base >= 0, self.load_end >= 0, self.store_end >= 0)

    def allows(self, is_store, address, size):
        return within(address, size, self.base, self.store_end if is_store else self.load_end)

    def allows_all(self, accesses):
        """Whether it allows each of the program's own accesses that is reached."""
        own = [access for access in accesses if not is_machine_state(access.address)]
        assert own, "there is no access to judge"
        return z3.And([z3.Implies(a.when, self.allows(a.is_store, a.address, a.size)) for a in own])


class SandboxedCall(Execution):
    """A sandboxed function, called with anything. Its pointers must be its first parameters."""

    def __init__(self, function):
        kinds = list(function.parameters.values())[1:]
        # After the declared parameters comes a tag for each that is as wide as a pointer.
        declared = next(
            count
            for count in range(len(kinds) + 1)
            if count + sum(width_of(kind) == 64 for kind in kinds[:count]) == len(kinds)
        )
        self.arguments = [z3.BitVec(f"argument{i}", width_of(k)) for i, k in enumerate(kinds)]
        self.capabilities = [Capability(f"pointer{i}") for i in range(kinds.count("ptr"))]
        for index, capability in enumerate(self.capabilities):
            self.arguments[index] = capability.address
            self.arguments[declared + index] = capability.tag
        self.invariant = z3.And([capability.invariant for capability in self.capabilities])
        super().__init__(function, [TABLE, *self.arguments], is_machine_state, "cheri.check")

    def bounds(self):
        """Each bound of each capability, with the direction that is outwards from it."""
        return [
            bound
            for each in self.capabilities
            for bound in ((each.base, -1), (each.load_end, 1), (each.store_end, 1))
        ]

    def own_accesses(self):
        return [access for access in self.accesses if not is_machine_state(access.address)]

    def is_safe(self, access):
        sources = symbols_in(access.address, with_conditions=False)
        (owner,) = (each for each in self.capabilities if str(each.address) in sources)
        allowed = owner.allows(access.is_store, access.address, access.size)
        return z3.Implies(z3.And(self.invariant, access.when), z3.Or(access.size == 0, allowed))


def solve_bits(*formulas):
    solver = z3.SolverFor("QF_UFBV")
    solver.set(rlimit=100 * EFFORT)
    solver.add(formulas)
    return solver.check(), solver


def solve_integers(formula):
    translation = Translation(formula)
    # Z3's time varies widely with its seed, so it pays to start again.
    for attempt in range(12):
        solver = z3.SimpleSolver()
        solver.set(random_seed=attempt, rlimit=int(EFFORT * 1.5**attempt))
        solver.add(translation.constraints)
        if (verdict := solver.check()) != z3.unknown:
            break
    if verdict != z3.sat:
        return verdict, solver
    # A counterexample counts only if it is one in bits too.
    model = solver.model()
    values = [term == model.eval(number, True).as_long() for term, number in translation.unknowns]
    verdict, solver = solve_bits(formula, *values)
    return (verdict, solver) if verdict == z3.sat else solve_bits(formula)


class Proof(unittest.TestCase):
    solve = staticmethod(solve_integers)

    def counterexample(self, claim):
        verdict, solver = self.solve(z3.Not(claim))
        self.assertNotEqual(verdict, z3.unknown, "Z3 gave up")
        return solver.model() if verdict == z3.sat else None

    def prove(self, claim):
        self.assertIsNone(self.counterexample(claim))

    def refute(self, claim):
        self.assertIsNotNone(self.counterexample(claim), "no counterexample")

    def planted(self, text, original, mistake):
        self.assertEqual(text.count(original), 1, f"the source should have one {original!r}")
        return text.replace(original, mistake)
