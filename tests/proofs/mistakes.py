"""Plants off-by-one errors in the IR that cheri-cc made."""

import re

import z3
from ir import Function, split
from proof import SandboxedCall


def with_lax_comparisons(call, bounds):
    """For each comparison with one of `bounds`, the call with that bound a byte further out.

    `bounds` holds pairs of a value and the direction, 1 or -1, that is outwards for it.
    """
    for comparison in call.function.instructions():
        operands = split(comparison.rest) if comparison.opcode == "icmp" else []
        for name in (operand.split()[-1] for operand in operands):
            value = call.values.get(name)
            for bound, outwards in bounds:
                if value is not None and z3.simplify(value).eq(bound):
                    added = f"  %planted = add i64 {name}, {outwards}\n"
                    changed = re.sub(rf"{re.escape(name)}(?![-\w.])", "%planted", comparison.line)
                    text = call.function.text.replace(comparison.line, added + changed)
                    yield SandboxedCall(Function(text))
