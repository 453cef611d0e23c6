"""The runtime's own bounds check is exact, and a derived capability never exceeds its parent."""

from typing import NamedTuple

import z3
from executor import fresh
from operations import bit
from proof import ROOT, Proof, call, native, solve_bits, within

ADDRESSES = (ROOT / "libcheri-jni/src/platform/addresses.h").read_text()
DERIVATION = (ROOT / "libcheri-jni/src/entry/derivation.cpp").read_text()
INTERSECTION = (ROOT / "libcheri-jni/src/capability/intersection.h").read_text()
SPECULATION = (ROOT / "libcheri-jni/src/arch/x86_64/include/cheri/speculation.h").read_text()

# Each of these follows the text of the source, and gives its arithmetic a signature of integers.
COVERS = """
extern "C" bool entry(uint64_t base, uint64_t end, uint64_t address, uint64_t size) {
  return cheri::covers(base, end, address, size);
}
"""
MASK = """
extern "C" uint64_t entry(uint64_t base, uint64_t end, uint64_t address, uint64_t size) {
  return cheri::maskIfCovered(base, end, address, size);
}
"""
MEMBER = """
extern "C" void entry(volatile uint64_t *out, uint64_t base, uint64_t end, uint64_t address,
                      uint64_t size) {
  const cheri::Rights member = cheri::intersection({.base = base, .end = end}, address, size);
  *out = member.base, *out = member.end;
}
"""
NARROW = """
using namespace cheri;
static_assert(CHERI_OTYPE_UNSEALED == 0);
extern "C" [[gnu::flatten]] bool entry(const Seat &seat, volatile uint64_t *out,
                                       bool setsBounds, uint32_t permissions, uint64_t base,
                                       uint64_t end, uint64_t type, uint64_t address,
                                       uint64_t operand, uint64_t tagMask) {
  const Rights parent{.permissions = permissions, .base = base, .end = end, .type = type};
  const std::optional<Rights> child = narrowed(
      seat, setsBounds ? CHERI_MACHINE_SET_BOUNDS : CHERI_MACHINE_AND_PERMISSIONS, parent,
      address, integer(operand));
  if (!child)
    return false;
  const Descriptor before = parent.descriptor(tagMask), after = child->descriptor(tagMask);
  *out = before.base, *out = before.loadEnd, *out = before.storeEnd, *out = before.tagMask;
  *out = after.base, *out = after.loadEnd, *out = after.storeEnd, *out = after.tagMask;
  return true;
}
"""

BASE, END, TYPE, ADDRESS, SIZE, BYTE = z3.BitVecs("base end type address size byte", 64)
SETS_BOUNDS = z3.Bool("sets_bounds")


class Covers(Proof):
    def is_exact(self, source):
        result = call(native(source + COVERS), "entry", BASE, END, ADDRESS, SIZE).result
        return (result == 1) == within(ADDRESS, SIZE, BASE, END)

    def test_accepts_exactly_what_is_in_bounds(self):
        self.prove(self.is_exact(ADDRESSES))

    def test_an_off_by_one_is_found(self):
        for original, mistake in (
            ("address >= base", "address + 1 >= base"),
            ("size <= end - address", "size <= end - address + 1"),
        ):
            with self.subTest(mistake):
                self.refute(self.is_exact(self.planted(ADDRESSES, original, mistake)))


class MaskIfCovered(Proof):
    """The check behind every pointer that the JNI and the gate follow."""

    solve = staticmethod(solve_bits)

    def is_exact(self, source):
        mask = call(native(source + MASK), "entry", BASE, END, ADDRESS, SIZE).result
        return mask == z3.If(within(ADDRESS, SIZE, BASE, END), z3.BitVecVal(-1, 64), 0)

    def test_is_all_ones_in_bounds_and_zero_outside(self):
        self.prove(self.is_exact(SPECULATION))

    def test_a_mistake_is_found(self):
        for original, mistake in (
            ("maskIfBelow(address, base)", "maskIfBelow(address + 1, base)"),
            ("maskIfBelow(end, address) |", ""),
            ("(end - address, size)", "(end - address + 1, size)"),
            ("cmp %2, %1", "cmp %1, %2"),
        ):
            with self.subTest(mistake):
                self.refute(self.is_exact(self.planted(SPECULATION, original, mistake)))


class Descriptor(NamedTuple):
    base: z3.BitVecRef
    load_end: z3.BitVecRef
    store_end: z3.BitVecRef
    tag_mask: z3.BitVecRef

    def authority(self):
        """Whether it lets an arbitrary byte be loaded, lets it be stored, and lets tags through."""
        ends = (self.load_end, self.store_end)
        return [*(within(BYTE, 1, self.base, end) for end in ends), self.tag_mask != 0]


class Derivation:
    def __init__(self, source):
        arguments = (bit(SETS_BOUNDS), fresh(32), BASE, END, TYPE, ADDRESS, SIZE, fresh(64))
        run = call(native(source + NARROW), "entry", fresh(64), fresh(64), *arguments)
        stored = [access.value for access in run.accesses if access.is_store]
        self.succeeds = run.result == 1
        self.parent, self.child = Descriptor(*stored[:4]), Descriptor(*stored[4:])

    def is_monotonic(self):
        pairs = zip(self.child.authority(), self.parent.authority(), strict=True)
        return z3.Implies(self.succeeds, z3.And([z3.Implies(*pair) for pair in pairs]))


class Narrowing(Proof):
    solve = staticmethod(solve_bits)

    @classmethod
    def setUpClass(cls):
        cls.derivation = Derivation(DERIVATION)

    def test_never_adds_authority(self):
        self.prove(self.derivation.is_monotonic())

    def test_succeeds_exactly_when_unsealed_and_in_bounds(self):
        fits = z3.Implies(SETS_BOUNDS, within(ADDRESS, SIZE, BASE, END))
        self.prove(self.derivation.succeeds == z3.And(TYPE == 0, fits))

    def test_gives_exactly_the_bounds_asked_for(self):
        parent, child = self.derivation.parent, self.derivation.child
        asked = within(BYTE, 1, ADDRESS, ADDRESS + SIZE)
        for had, has in zip(parent.authority()[:2], child.authority(), strict=False):
            given = z3.And(self.derivation.succeeds, SETS_BOUNDS)
            self.prove(z3.Implies(given, has == z3.And(had, asked)))

    def test_an_off_by_one_is_found(self):
        source = self.planted(DERIVATION, "rights.end = address +", "rights.end = 1 + address +")
        self.refute(Derivation(source).is_monotonic())


class NarrowingToAMember(Proof):
    def is_exact(self, source):
        run = call(native(source + MEMBER), "entry", fresh(64), BASE, END, ADDRESS, SIZE)
        base, end = (access.value for access in run.accesses)
        in_member = z3.And(z3.ULE(ADDRESS, BYTE), z3.ULT(BYTE - ADDRESS, SIZE))
        return within(BYTE, 1, base, end) == z3.And(within(BYTE, 1, BASE, END), in_member)

    def test_keeps_exactly_the_bytes_that_the_parent_and_the_member_share(self):
        self.prove(self.is_exact(INTERSECTION))

    def test_an_off_by_one_is_found(self):
        source = self.planted(INTERSECTION, "min(end, rights.end)", "min(end, rights.end + 1)")
        self.refute(self.is_exact(source))
