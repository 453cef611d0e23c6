"""The machine code of single, merged and half checks lets through exactly what is in bounds."""

import random
import re
from typing import NamedTuple

import z3
from proof import TABLE, Capability, Proof, is_machine_state, sandboxed
from x86 import JUMPS, Listing, Run

TYPES = {1: "char", 2: "short", 4: "int", 8: "double"}
POINTER = Capability("pointer")
FLAG = z3.BitVec("flag", 32)
# Swift's convention keeps the table in r13, and a pointer's tag follows the declared parameters.
ARGUMENTS = {"r13": TABLE, "rdi": POINTER.address, "rsi": z3.ZeroExt(32, FLAG), "rdx": POINTER.tag}
STRICTNESS = {"jae": "ja", "ja": "jae", "jl": "jle", "jle": "jl", "jge": "jg", "jg": "jge"}


class Use(NamedTuple):
    is_store: bool
    offset: int
    size: int = 4

    def statement(self):
        place = f"*(volatile {TYPES[self.size]} *)(p + {self.offset}L)"
        return f"{place} = 0;" if self.is_store else f"(void){place};"

    def is_allowed(self):
        return POINTER.allows(self.is_store, POINTER.address + self.offset, self.size)


def load(*place):
    return Use(False, *place)


def store(*place):
    return Use(True, *place)


def random_sample(seed):
    draw = random.Random(seed)
    uses = [
        Use(draw.random() < 0.5, draw.randint(-40, 40), draw.choice(list(TYPES))) for _ in range(5)
    ]
    return uses[:3], uses[3:]


# Each sample is what a function always does, then what it does if its flag is set.
SINGLE = [
    ([use(offset, size)], [])
    for use in (load, store)
    for offset, size in ((0, 1), (0, 8), (1, 2), (-1, 4), (4096, 8), (2**29, 4), (-(2**29), 1))
]
MERGED = [
    ([load(0), load(4), load(8)], []),
    ([load(-8), load(28), store(12)], []),
    ([store(16, 1), store(3, 8), load(40, 2)], []),
    ([load(8), store(8)], []),
]
HALVED = [
    ([store(12)], [store(36)]),
    ([load(0)], [load(-16)]),
    ([load(24)], [load(8)]),
    ([load(0)], [store(0)]),
]
SAMPLES = SINGLE + MERGED + HALVED + [random_sample(seed) for seed in range(4)]


def source_of(index, always, if_flag):
    first, second = (" ".join(use.statement() for use in uses) for uses in (always, if_flag))
    return f"void Java_{index}(char *p, int flag) {{ {first} if (flag) {{ {second} }} }}\n"


class Checks(Proof):
    """In a class that never derives a capability, whatever may be written may also be read."""

    more_source = ""
    options = ()
    invariant = z3.And(POINTER.invariant, POINTER.store_end <= POINTER.load_end)

    @classmethod
    def setUpClass(cls):
        source = "".join(source_of(index, *sample) for index, sample in enumerate(SAMPLES))
        cls.listing = Listing(sandboxed(source + cls.more_source, *cls.options)[1])

    def run_sample(self, sample, edits=None, mispredicts=False):
        name = f"Java_{SAMPLES.index(sample)}.sandboxed"
        return Run(self.listing, name, ARGUMENTS, is_machine_state, edits, mispredicts)

    def is_safe(self, run):
        return z3.Implies(self.invariant, POINTER.allows_all(run.accesses))

    def faults_only_with_cause(self, run, sample):
        always, if_flag = (z3.And([use.is_allowed() for use in uses]) for uses in sample)
        allowed = z3.And(self.invariant, always, z3.Implies(FLAG != 0, if_flag))
        return z3.Implies(allowed, z3.Not(z3.Or(run.faults)))

    def comparisons(self, run):
        """The addresses of the instructions that compare with a descriptor."""
        return [at for at in sorted(run.visited) if re.match(r"cmpq .*%r13", self.listing.code[at])]

    def test_an_access_that_is_reached_is_in_bounds(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.prove(self.is_safe(self.run_sample(sample)))

    def test_accesses_in_bounds_do_not_fault(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.prove(self.faults_only_with_cause(self.run_sample(sample), sample))

    def test_the_samples_have_merged_and_half_checks(self):
        for sample in MERGED + HALVED:
            with self.subTest(sample):
                apart = sum(3 if use.offset > 0 else 2 for uses in sample for use in uses)
                self.assertLess(len(self.comparisons(self.run_sample(sample))), apart)

    def test_an_offset_that_is_off_by_one_lets_an_access_out(self):
        preceding = {after: before for before, after in self.listing.following.items()}
        planted = 0
        for sample in SINGLE + MERGED + HALVED:
            for at in self.comparisons(self.run_sample(sample)):
                if sum_ := re.fullmatch(r"leaq (\S+)(\(.*)", self.listing.code[preceding[at]]):
                    inwards = 1 if self.listing.code[at].startswith("cmpq (") else -1
                    edit = {preceding[at]: f"leaq {int(sum_[1], 16) + inwards:#x}{sum_[2]}"}
                    with self.subTest(sample, edit=edit):
                        self.refute(self.is_safe(self.run_sample(sample, edit)))
                    planted += 1
        self.assertGreater(planted, len(SINGLE))


class ChecksWithWriteOnlyCapabilities(Checks):
    more_source = """
        #include <cheriintrin.h>
        void Java_derive(void **p) { *p = cheri_perms_and(*p, CHERI_PERM_STORE); }
    """
    invariant = POINTER.invariant

    def test_a_jump_that_is_off_by_one_is_unsafe_or_faults_without_cause(self):
        for sample in (([use(0, size)], []) for use in (load, store) for size in (1, 8)):
            for at in self.comparisons(self.run_sample(sample)):
                jump = self.listing.following[at]
                mnemonic, target = self.listing.code[jump].split()
                self.assertIn(mnemonic, JUMPS)
                run = self.run_sample(sample, {jump: f"{STRICTNESS[mnemonic]} {target}"})
                with self.subTest(sample, jump=mnemonic):
                    self.refute(z3.And(self.is_safe(run), self.faults_only_with_cause(run, sample)))


class ChecksThatResistSpeculation(Checks):
    options = ("-fspectre",)

    def is_harmless(self, run):
        """Each access is in bounds, or at an address that is not canonical."""
        claims = [
            z3.Or(POINTER.allows(a.is_store, a.address, a.size), z3.LShR(a.address, 62) == 2)
            for a in run.accesses
            if not is_machine_state(a.address)
        ]
        self.assertTrue(claims)
        return z3.Implies(self.invariant, z3.And(claims))

    def test_an_access_is_harmless_whichever_way_the_jumps_go(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.prove(self.is_harmless(self.run_sample(sample, mispredicts=True)))

    def test_a_mask_that_is_off_by_one_lets_an_access_out(self):
        sample = SINGLE[1]
        code = self.listing.code
        (at,) = (at for at in self.run_sample(sample).visited if code[at].startswith("cmovae"))
        edit = {at: code[at].replace("cmovae", "cmova")}
        self.refute(self.is_harmless(self.run_sample(sample, edit, mispredicts=True)))
