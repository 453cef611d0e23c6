"""The machine code that loads or stores a tag reaches only the shadow of the word that it checked.

This covers the path that stays in line. Every other path ends at one of the routines for tags.
"""

import re

import z3
from executor import initial_memory
from proof import TABLE, Capability, Proof, is_machine_state, sandboxed, solve_bits
from x86 import Listing, Run

POINTER = Capability("pointer")
# These follow `abi::TagContext::bias`, `abi::kTagsInRegion`, `abi::kRegionMargin` and
# `abi::kTagStride`.
BIAS = initial_memory(TABLE - 8)
MASK_PLACE = TABLE + POINTER.tag + 24
MASK = initial_memory(MASK_PLACE, 32)
IS_IN_REGION = MASK & 8 != 0
# A mask is that of a region above every tag, or else has no more than `abi::kTagsInAnnex`.
TAG = z3.Extract(31, 0, POINTER.tag)
IS_A_MASK = z3.If(IS_IN_REGION, MASK & TAG == TAG, z3.ULE(MASK, 1))
INVARIANT = z3.And(POINTER.invariant, z3.UGE(POINTER.base, 4096), TAG & 31 == 0, IS_A_MASK)
# Each kind's source, its routine, and the register of the pointer's tag.
KINDS = {
    "load": ("void *NAME(char *p) { return *(void **)(p + AT); }", "find", "rsi"),
    "store": ("void NAME(char *p, void *q) { *(void **)(p + AT) = q; }", "store", "rdx"),
}
SAMPLES = [(kind, offset) for kind in KINDS for offset in (0, 24, -16)]


def is_mask(access):
    return z3.is_true(z3.simplify(access.address == MASK_PLACE))


class Tags(Proof):
    solve = staticmethod(solve_bits)

    @classmethod
    def setUpClass(cls):
        source = "\n".join(
            KINDS[kind][0].replace("NAME", f"Java_{index}").replace("AT", str(offset))
            for index, (kind, offset) in enumerate(SAMPLES)
        )
        cls.listing = Listing(sandboxed(source)[1])

    def run_sample(self, sample, edits=None):
        registers = {"r13": TABLE, "rdi": POINTER.address, KINDS[sample[0]][2]: POINTER.tag}
        name = f"Java_{SAMPLES.index(sample)}.sandboxed"
        return Run(self.listing, name, registers, is_machine_state, edits)

    def is_right(self, run, sample):
        kind, offset = sample
        word = POINTER.address + offset
        tags = [a for a in run.accesses if a.size == 4 and not is_mask(a)]
        self.assertTrue(tags)
        allowed = z3.And(IS_IN_REGION, POINTER.allows(kind == "store", word, 8))
        place = (z3.LShR(word, 3) + BIAS) * 4
        claims = [z3.Implies(each.when, z3.And(allowed, each.address == place)) for each in tags]
        return z3.Implies(INVARIANT, z3.And(claims))

    def test_a_tag_is_reached_only_through_a_capability_that_holds_tags_in_the_region(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.prove(self.is_right(self.run_sample(sample), sample))

    def test_any_other_capability_goes_to_a_routine(self):
        for sample in SAMPLES:
            run = self.run_sample(sample)
            routine = self.listing.symbols[f"cheri.{KINDS[sample[0]][1]}_tags_by_index"]
            with self.subTest(sample):
                self.assertEqual({target for _, target in run.calls}, {routine})
                self.prove(z3.Implies(z3.And(INVARIANT, z3.Or(run.returns)), IS_IN_REGION))
                leaves = z3.Or([when for when, _ in run.calls])
                self.prove(z3.Implies(z3.And(INVARIANT, TAG != 0, leaves), z3.Not(IS_IN_REGION)))

    def test_another_bit_or_another_shift_is_wrong(self):
        code = self.listing.code
        for sample in (("load", 24), ("store", 24)):
            for pattern, mistake in (
                (r"testl %\w+,", "testl $0x1,"),
                (r"shrq \$0x3,", "shrq $0x2,"),
            ):
                (at,) = (
                    at for at in self.run_sample(sample).visited if re.match(pattern, code[at])
                )
                run = self.run_sample(sample, {at: re.sub(pattern, mistake, code[at])})
                with self.subTest(sample, mistake=mistake):
                    self.refute(self.is_right(run, sample))
