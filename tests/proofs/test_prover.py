"""The prover's own parts agree with Z3's bit vectors, and induction misses no iteration."""

import itertools

import z3
from executor import Execution
from integers import Translation
from ir import Function
from operations import BINARY, COMPARISONS, INTRINSICS, bit, resize
from proof import Proof

A, B = z3.BitVecs("a b", 8)
CORNERS = (0, 1, 127, 128, 255)
TERMS = [
    *(BINARY[name](A, B) for name in ("add", "sub", "mul")),
    *(BINARY[name](A, z3.BitVecVal(5, 8)) for name in BINARY if name != "urem"),
    *(meaning(A, B) for meaning in INTRINSICS.values()),
    *(bit(meaning(A, B)) & bit(A != 1) for meaning in COMPARISONS.values()),
    *(resize(resize(-A, 4), 16, signed) for signed in (False, True)),
]

COUNTER = """define void @count(ptr %p, i8 %end) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr i8, ptr %p, i8 %i
  store i8 0, ptr %place
  %next = STEP
  %done = icmp eq i8 %next, %end
  br i1 %done, label %exit, label %loop
exit:
  ret void
}"""


class Prover(Proof):
    def test_integers_give_the_value_that_bits_do_and_no_other(self):
        result = z3.BitVec("result", 16)
        for term in TERMS:
            translation = Translation(resize(term, 16) == result)
            integers = {str(unknown): number for unknown, number in translation.unknowns}
            solver = z3.SimpleSolver()
            solver.add(translation.constraints)
            for a, b in itertools.product(CORNERS, repeat=2):
                values = (A, z3.BitVecVal(a, 8)), (B, z3.BitVecVal(b, 8))
                is_right = integers["result"] == z3.simplify(z3.substitute(term, *values)).as_long()
                given = z3.And(integers["a"] == a, integers.get("b", b) == b)
                with self.subTest(term, a=a, b=b):
                    self.assertEqual(solver.check(given, is_right), z3.sat)
                    self.assertEqual(solver.check(given, z3.Not(is_right)), z3.unsat)

    def stores_of(self, step, end):
        arguments = z3.BitVecVal(0, 64), z3.BitVecVal(end, 8)
        function = Function(COUNTER.replace("STEP", step))
        return Execution(function, arguments, is_stable=lambda _: False).accesses[0]

    def test_induction_reaches_the_last_iteration_and_no_further(self):
        store = self.stores_of("add i8 %i, 2", 10)
        self.prove(z3.Implies(store.when, z3.ULE(store.address, 8)))
        self.refute(z3.Implies(store.when, z3.ULT(store.address, 8)))

    def test_induction_follows_a_counter_that_steps_over_its_end(self):
        store = self.stores_of("add i8 %i, 2", 9)
        self.refute(z3.Implies(store.when, store.address != -2))

    def test_induction_assumes_no_step_of_a_counter_that_has_none(self):
        store = self.stores_of("xor i8 %i, 5", 9)
        self.refute(z3.Implies(store.when, store.address != 5))
