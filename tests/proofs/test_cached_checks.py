"""A loop that checks against bounds in its frame lets through exactly what is in bounds.

The machine code runs from the function's entry, through two iterations at any two offsets.
"""

import re

import z3
from proof import TABLE, Capability, Proof, is_machine_state, sandboxed
from x86 import Listing, Run

TYPES = {1: "char", 2: "short", 4: "int", 8: "long"}
POINTER = Capability("pointer")
AT, STEP = z3.BitVecs("at step", 64)
ARGUMENTS = {"r13": TABLE, "rdi": POINTER.address, "rsi": AT, "rdx": STEP, "rcx": POINTER.tag}
# Of an iteration: whether it stores, the offset and the size of each access.
SAMPLES = [
    *([(is_store, 0, size)] for is_store in (False, True) for size in (1, 4)),
    [(False, 5, 2)],
    [(True, -3, 4)],
    [(False, 4, 4), (True, -8, 2)],
    [(False, 0, 1), (True, 16, 8)],
]
# A capability that can be written but not read makes the compiler test both ends.
DERIVES = """
    #include <cheriintrin.h>
    void Java_derive(void **p) { *p = cheri_perms_and(*p, CHERI_PERM_STORE); }
"""


def source_of(index, accesses, start):
    body = ""
    for is_store, offset, size in accesses:
        place = f"*(unsigned {TYPES[size]} *)((char *)({start}) + {offset})"
        body += f"{place} = 0;" if is_store else f"sum ^= {place};"
    return f"""
        long Java_{index}(char *p, long at, long step) {{
          long sum = 0;
          do {{ {body} at ^= step; step ^= at; }} while (step != 1);
          return sum;
        }}"""


class CachedChecks(Proof):
    start = "p + at"
    mistakes = ((r"subq \$0x3,", "subq $0x2,"), (r"jae", "ja"))

    @classmethod
    def setUpClass(cls):
        source = "".join(source_of(*sample, cls.start) for sample in enumerate(SAMPLES))
        cls.listing = Listing(sandboxed(source + DERIVES)[1])

    def run_sample(self, sample, edits=None):
        name = f"Java_{SAMPLES.index(sample)}.sandboxed"
        run = Run(self.listing, name, ARGUMENTS, is_machine_state, edits)
        self.assertEqual(len(run.reports), len(run.faults), "a check is not cached")
        return run

    def is_safe(self, run):
        return z3.Implies(POINTER.invariant, POINTER.allows_all(run.accesses))

    def test_an_access_that_is_reached_is_in_bounds(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.prove(self.is_safe(self.run_sample(sample)))

    def test_a_fault_reports_an_address_that_is_out_of_bounds(self):
        for sample in SAMPLES:
            for when, address, tag, table in self.run_sample(sample).reports:
                allowed = z3.And([POINTER.allows(s, address + at, size) for s, at, size in sample])
                right = z3.And(z3.Not(allowed), tag == POINTER.tag, table == TABLE)
                with self.subTest(sample):
                    self.prove(z3.Implies(z3.And(POINTER.invariant, when), right))

    def test_a_limit_or_a_jump_that_is_off_by_one_lets_an_access_out(self):
        sample = [(False, 0, 4)]
        code = self.listing.code
        for pattern, mistake in self.mistakes:
            places = [at for at in self.run_sample(sample).visited if re.match(pattern, code[at])]
            self.assertTrue(places, pattern)
            for at in places:
                with self.subTest(code[at], mistake=mistake):
                    edit = {at: re.sub(pattern, mistake, code[at])}
                    self.refute(self.is_safe(self.run_sample(sample, edit)))


class CachedChecksOfElements(CachedChecks):
    start = "(int *)p + (unsigned)at"
    mistakes = (*CachedChecks.mistakes, (r"addq \$0x3,", "addq $0x4,"))
