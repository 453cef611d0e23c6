"""Copies and fills of any length touch only what their capabilities allow."""

import z3
from ir import Function
from mistakes import with_lax_comparisons
from proof import Proof, SandboxedCall, sandboxed

SOURCE = """
#include <string.h>
void Java_copy(char *to, const char *from, size_t size) { memcpy(to, from, size); }
void Java_fill(char *to, size_t size) { memset(to, 1, size); }
"""


class Copies(Proof):
    @classmethod
    def setUpClass(cls):
        module, _ = sandboxed(SOURCE)
        cls.calls = [
            SandboxedCall(Function.named(module, f"Java_{name}.sandboxed"))
            for name in ("copy", "fill")
        ]

    def test_the_bytes_are_in_bounds(self):
        for call in self.calls:
            self.assertGreaterEqual(len(call.own_accesses()), len(call.capabilities))
            self.prove(z3.And([call.is_safe(access) for access in call.own_accesses()]))

    def test_a_length_of_zero_or_in_bounds_does_not_fault(self):
        for call in self.calls:
            size = call.arguments[len(call.capabilities)]
            fits = [
                each.allows(index == 0, each.address, size)
                for index, each in enumerate(call.capabilities)
            ]
            allowed = z3.And(call.invariant, z3.Or(size == 0, z3.And(fits)))
            self.prove(z3.Implies(allowed, call.returned))

    def test_a_check_that_is_off_by_one_lets_a_byte_out(self):
        for call in self.calls:
            mistakes = list(with_lax_comparisons(call, call.bounds()))
            self.assertEqual(len(mistakes), 2 * len(call.capabilities))
            for wrong in mistakes:
                self.refute(z3.And([wrong.is_safe(access) for access in wrong.own_accesses()]))
