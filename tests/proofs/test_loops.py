"""If the test in front of a versioned loop passes, every iteration stays in bounds."""

import re

import z3
from ir import Function
from mistakes import with_lax_comparisons
from proof import HERE, Proof, SandboxedCall, sandboxed

SOURCE = (HERE / "loops.c").read_text()


class Loops(Proof):
    @classmethod
    def setUpClass(cls):
        module, _ = sandboxed(SOURCE)
        cls.calls = {
            name: SandboxedCall(Function.named(module, f"Java_{name}.sandboxed"))
            for name in re.findall(r"Java_(\w+)", SOURCE)
        }

    def test_every_access_without_a_check_is_in_bounds(self):
        for name, call in self.calls.items():
            with self.subTest(name):
                for access in call.own_accesses():
                    self.prove(call.is_safe(access))

    def test_each_loop_can_run_without_checks(self):
        for name, call in self.calls.items():
            with self.subTest(name):
                stores = [a.when for a in call.own_accesses() if a.in_loop and a.is_store]
                self.assertTrue(stores, "the loop is not versioned")
                self.refute(z3.Not(z3.And(call.invariant, stores[0])))

    def test_a_range_test_that_is_off_by_one_lets_an_access_out(self):
        for name in ("vectorised", "down64", "strided", "masked", "table", "nested"):
            call = self.calls[name]
            mistakes = list(with_lax_comparisons(call, call.bounds()))
            self.assertGreaterEqual(len(mistakes), 2 * len(call.capabilities), name)
            for index, wrong in enumerate(mistakes):
                with self.subTest(name, mistake=index):
                    claims = map(wrong.is_safe, wrong.own_accesses())
                    self.assertTrue(any(self.counterexample(c) is not None for c in claims))
