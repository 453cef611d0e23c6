"""What LLVM's integer operations mean. An `i1` is a vector of one bit."""

import operator

import z3

BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": z3.UDiv,
    "urem": z3.URem,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": z3.LShR,
    "ashr": operator.rshift,
}

COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": z3.ULT,
    "ule": z3.ULE,
    "ugt": z3.UGT,
    "uge": z3.UGE,
    "slt": operator.lt,
    "sle": operator.le,
    "sgt": operator.gt,
    "sge": operator.ge,
}

INTRINSICS = {
    "umin": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "umax": lambda a, b: z3.If(z3.ULT(a, b), b, a),
    "smin": lambda a, b: z3.If(a < b, a, b),
    "smax": lambda a, b: z3.If(a < b, b, a),
    "uadd.sat": lambda a, b: z3.If(z3.ULT(a + b, a), z3.BitVecVal(-1, a.size()), a + b),
    "usub.sat": lambda a, b: z3.If(z3.ULT(a, b), 0, a - b),
}


def bit(condition):
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def resize(value, width, signed=False):
    if width <= value.size():
        return value if width == value.size() else z3.Extract(width - 1, 0, value)
    return (z3.SignExt if signed else z3.ZeroExt)(width - value.size(), value)


def symbols_in(term, with_conditions=True):
    """The names of the variables that `term` mentions, or only of those that flow into it."""
    found, seen, waiting = set(), set(), [term]
    while waiting:
        each = waiting.pop()
        if each.get_id() not in seen:
            seen.add(each.get_id())
            skips_first = not with_conditions and z3.is_app_of(each, z3.Z3_OP_ITE)
            waiting += each.children()[skips_first:]
            if z3.is_const(each) and each.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                found.add(str(each))
    return found
