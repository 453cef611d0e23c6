"""The capability of a local, of any size, covers only unused memory of the sandbox's stack."""

import z3
from executor import initial_memory
from ir import Function
from mistakes import with_lax_comparisons
from operations import resize
from proof import TABLE, Proof, SandboxedCall, call, native, sandboxed, within

SOURCE = """
#include <stddef.h>
void Java_fixed(void (*use)(void *), size_t unused) { char local[100]; use(local); }
void Java_aligned(void (*use)(void *), size_t unused) { _Alignas(256) char local[100]; use(local); }
void Java_bytes(void (*use)(void *), size_t count) { char local[count]; use(local); }
void Java_triples(void (*use)(void *), size_t count) { int local[count][3]; use(local); }
"""
# For each function: the bytes of its local, as a constant and for each of `count`.
SIZES = {"fixed": (100, 0), "aligned": (100, 0), "bytes": (0, 1), "triples": (0, 12)}

LAYOUT = """
#include "cheri/abi.h"
using namespace cheri::abi;
static Context &of(char *table) { return *reinterpret_cast<Context *>(table - kTableOffset); }
extern "C" void *stackPointer(char *table) { return &of(table).stackPointer; }
extern "C" void *stackLimit(char *table) { return &of(table).stackLimit; }
extern "C" Tag tagAt(char *table, uint64_t address) { return address + of(table).localTagBias; }
"""


class Frames(Proof):
    @classmethod
    def setUpClass(cls):
        module, _ = sandboxed(SOURCE)
        cls.calls = {n: SandboxedCall(Function.named(module, f"Java_{n}.sandboxed")) for n in SIZES}
        cls.layout = native(LAYOUT)
        cls.pointer_place = call(cls.layout, "stackPointer", TABLE).result
        cls.top = initial_memory(cls.pointer_place)
        cls.limit = initial_memory(call(cls.layout, "stackLimit", TABLE).result)

    def fits(self, name, run):
        """What `use` is given lies between the limit and the caller's frames, and is reserved."""
        (use,) = (c for c in run.calls if c.callee.startswith("%") and c.arguments[0].eq(TABLE))
        _, address, tag = use.arguments
        earlier = run.accesses[: use.accesses_before]

        def last_stored(place):
            stores = [
                a for a in earlier if a.is_store and z3.is_true(z3.simplify(a.address == place))
            ]
            self.prove(z3.Implies(use.when, stores[-1].when))
            return stores[-1].value

        base, load_end, store_end = (last_stored(TABLE + tag + offset) for offset in (0, 8, 16))
        constant, each = SIZES[name]
        count = run.arguments[1]
        size = constant + each * count
        claim = z3.And(
            z3.ULE(count, (2**64 - 1) // each) if each else True,
            tag == resize(call(self.layout, "tagAt", TABLE, address).result, 64),
            base == address,
            load_end == address + size,
            store_end == load_end,
            within(address, size, last_stored(self.pointer_place), self.top),
            z3.ULE(self.limit, last_stored(self.pointer_place)),
        )
        stack_is_sound = z3.And(z3.ULE(self.limit, self.top), z3.ULT(self.top, 2**47))
        return z3.Implies(z3.And(stack_is_sound, use.when), claim)

    def test_a_local_lies_in_the_free_part_of_the_stack(self):
        for name, run in self.calls.items():
            with self.subTest(name):
                self.prove(self.fits(name, run))

    def test_a_limit_that_is_off_by_one_is_found(self):
        for name, run in self.calls.items():
            with self.subTest(name):
                mistakes = with_lax_comparisons(run, [(self.limit, -1)])
                self.refute(z3.And([self.fits(name, wrong) for wrong in mistakes]))
