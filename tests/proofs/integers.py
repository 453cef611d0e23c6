"""Restates a formula over bit vectors as one over integers, with each wrap-around explicit.

Z3 takes minutes to see through chains of 64-bit adders, and a moment over the same sums as
integers. The result has every solution of the original. It may have more, since loads and the
AND of two variables are left partly open.
"""

import functools
import math
import operator
import re

import z3

ORDERS = {
    z3.Z3_OP_ULT: (False, operator.lt),
    z3.Z3_OP_ULEQ: (False, operator.le),
    z3.Z3_OP_UGT: (False, operator.gt),
    z3.Z3_OP_UGEQ: (False, operator.ge),
    z3.Z3_OP_SLT: (True, operator.lt),
    z3.Z3_OP_SLEQ: (True, operator.le),
    z3.Z3_OP_SGT: (True, operator.gt),
    z3.Z3_OP_SGEQ: (True, operator.ge),
}


def remembered(method):
    @functools.wraps(method)
    def wrapper(self, term, *more):
        key = (method, term.get_id(), more)
        if key not in self.memory:
            # The term is kept because Z3 reuses the identifiers of dead ones.
            self.memory[key] = (term, method(self, term, *more))
        return self.memory[key][1]

    return wrapper


class Translation:
    def __init__(self, formula):
        self.memory = {}
        self.constraints = []
        # Each variable or load, with the integer that stands for it.
        self.unknowns = []
        self.constraints.append(self.truth(formula))

    def between(self, least, end):
        number = z3.FreshInt()
        self.constraints += [least <= number, number < end]
        return number

    @remembered
    def truth(self, term):
        parts = term.children()
        if term.decl().kind() in ORDERS:
            is_signed, order = ORDERS[term.decl().kind()]
            return order(*map(self.signed if is_signed else self.unsigned, parts))
        if parts and z3.is_bv(parts[0]):
            relation = {z3.Z3_OP_EQ: operator.eq, z3.Z3_OP_DISTINCT: operator.ne}
            return relation[term.decl().kind()](*map(self.unsigned, parts))
        return term.decl()(*map(self.truth, parts)) if parts else term

    @remembered
    def signed(self, term):
        if z3.is_bv_value(term):
            return z3.IntVal(term.as_signed_long())
        value, modulus = self.unsigned(term), 2 ** term.size()
        return z3.If(value < modulus // 2, value, value - modulus)

    @remembered
    def unsigned(self, term):
        parts = term.children()
        if z3.is_bv_value(term):
            return z3.IntVal(term.as_long())
        match term.decl().kind():
            case z3.Z3_OP_UNINTERPRETED:
                self.unknowns.append((term, self.between(0, 2 ** term.size())))
                return self.unknowns[-1][1]
            case z3.Z3_OP_ITE:
                return z3.If(self.truth(parts[0]), *map(self.unsigned, parts[1:]))
            case z3.Z3_OP_ZERO_EXT:
                return self.unsigned(parts[0])
            case z3.Z3_OP_BAND:
                return self.conjunction(*parts)
            case z3.Z3_OP_BOR | z3.Z3_OP_BXOR as kind:
                left, right = map(self.unsigned, parts)
                return left + right - (1 if kind == z3.Z3_OP_BOR else 2) * self.conjunction(*parts)
            case z3.Z3_OP_BLSHR:
                return self.quotient(self.unsigned(parts[0]), 2 ** parts[1].as_long())
            case z3.Z3_OP_BUDIV:
                return self.quotient(self.unsigned(parts[0]), parts[1].as_long())
        return self.low_bits(term, term.size())

    @remembered
    def congruent(self, term):
        """An integer that differs from `term` by a multiple of its modulus."""
        parts = term.children()
        if z3.is_bv_value(term):
            return z3.IntVal(term.as_signed_long())
        match term.decl().kind():
            case z3.Z3_OP_BADD:
                return z3.Sum([self.congruent(part) for part in parts])
            case z3.Z3_OP_BSUB:
                return self.congruent(parts[0]) - self.congruent(parts[1])
            case z3.Z3_OP_BNEG:
                return -self.congruent(parts[0])
            case z3.Z3_OP_BMUL:
                return math.prod(map(self.congruent, parts))
            case z3.Z3_OP_BSHL:
                return self.congruent(parts[0]) * 2 ** parts[1].as_long()
            case z3.Z3_OP_BASHR:
                return self.quotient(self.signed(parts[0]), 2 ** parts[1].as_long())
            case z3.Z3_OP_SIGN_EXT:
                return self.signed(parts[0])
            case z3.Z3_OP_EXTRACT if term.params()[1] == 0:
                return self.congruent(parts[0])
            case z3.Z3_OP_UNINTERPRETED | z3.Z3_OP_ITE | z3.Z3_OP_ZERO_EXT | z3.Z3_OP_BLSHR:
                return self.unsigned(term)
            case z3.Z3_OP_BAND | z3.Z3_OP_BOR | z3.Z3_OP_BXOR | z3.Z3_OP_BUDIV:
                return self.unsigned(term)
        raise NotImplementedError(term.decl())

    @remembered
    def low_bits(self, term, count):
        if count == 0:
            return z3.IntVal(0)
        rest = self.between(0, 2**count)
        self.constraints.append(self.congruent(term) == z3.FreshInt() * 2**count + rest)
        return rest

    def quotient(self, number, divisor):
        result = z3.FreshInt()
        self.constraints.append(number == result * divisor + self.between(0, divisor))
        return result

    def conjunction(self, left, right):
        if left.size() == 1:
            return z3.If(self.unsigned(left) == 1, self.unsigned(right), 0)
        if z3.is_bv_value(right):
            runs = re.finditer("1+", f"{right.as_long():b}"[::-1])
            return z3.Sum(
                [self.low_bits(left, run.end()) - self.low_bits(left, run.start()) for run in runs]
                + [z3.IntVal(0)]
            )
        result = self.between(0, self.unsigned(left) + 1)
        self.constraints.append(result <= self.unsigned(right))
        return result
