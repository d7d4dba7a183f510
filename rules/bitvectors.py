"""A claim over small inputs as SMT-LIB text about bit-vectors.

Each input gets a given number of bits, and each operator as many more as it needs never to overflow. So within that
range the text means just what the claim does over the integers, and it says nothing about greater inputs.
"""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.names import integer_text
from quotient.ir.ops import BOOL, INT
from quotient.rules.meaning import conjunction
from quotient.rules.witnesses import inputs_of, is_computable

_MAX_BITS = 300  # of any value; a multiplier's circuit grows with the square

_MAGNITUDE = "(ite (bvslt {1} {zero}) (bvneg {1}) {1})"
_COUNT = "(ite (bvslt {1} {zero}) {zero} {1})"


def _quotient(remainder: str) -> str:
    return f"(ite (= {{1}} {{zero}}) {{zero}} (bvsdiv (bvsub {{0}} {remainder}) {{1}}))"


# By zero, each of SMT-LIB's remainders is the dividend, as ours are.
_FORMULAS = {
    ops.NEG: "(bvneg {0})",
    ops.ADD: "(bvadd {0} {1})",
    ops.SUB: "(bvsub {0} {1})",
    ops.MUL: "(bvmul {0} {1})",
    ops.FLOORDIV: _quotient("(bvsmod {0} {1})"),
    ops.FLOORMOD: "(bvsmod {0} {1})",
    ops.TRUNCDIV: _quotient("{zero}"),
    ops.TRUNCMOD: "(bvsrem {0} {1})",
    ops.EUCDIV: _quotient(f"(bvsmod {{0}} {_MAGNITUDE})"),
    ops.EUCMOD: f"(bvsmod {{0}} {_MAGNITUDE})",
    ops.CEILDIV: _quotient("(bvsmod {0} (bvneg {1}))"),
    ops.MIN: "(ite (bvsle {0} {1}) {0} {1})",
    ops.MAX: "(ite (bvsge {0} {1}) {0} {1})",
    ops.ABS: "(ite (bvslt {0} {zero}) (bvneg {0}) {0})",
    ops.BITAND: "(bvand {0} {1})",
    ops.BITOR: "(bvor {0} {1})",
    ops.BITXOR: "(bvxor {0} {1})",
    ops.BITNOT: "(bvnot {0})",
    ops.SHL: f"(bvshl {{0}} {_COUNT})",
    ops.SHR: f"(bvashr {{0}} {_COUNT})",
    ops.LT: "(bvslt {0} {1})",
    ops.LE: "(bvsle {0} {1})",
    ops.GT: "(bvsgt {0} {1})",
    ops.GE: "(bvsge {0} {1})",
    ops.EQ: "(= {0} {1})",
    ops.NE: "(distinct {0} {1})",
    ops.NOT: "(not {0})",
    ops.AND: "(and {0} {1})",
    ops.OR: "(or {0} {1})",
    ops.SELECT: "(ite {0} {1} {2})",
}


def within(claim: Expr, width: int) -> Expr:
    """Return the condition that a claim's inputs have so many bits, and that it shifts left by no more."""
    half = 1 << width - 1
    inputs = [(node >= -half) & (node < half) for node in inputs_of(claim) if node.sort == INT]
    counts = [node.args[1] for node in postorder(claim) if node.op is ops.SHL and node.args[1].op is not ops.CONST]
    return conjunction([*inputs, *[count <= width for count in counts]])


def script(claim: Expr, width: int) -> str | None:
    """Return text that can be met just if the claim is true `within` a width, or None if it cannot be written.

    The nth input is called `iN`.
    """
    if not is_computable(claim) or any(node.sort not in (INT, BOOL) for node in postorder(claim)):
        return None
    names = {node: f"i{place}" for place, node in enumerate(inputs_of(claim))}
    bits: dict[Expr, int] = {}
    lines = []
    whole = conjunction([claim, within(claim, width), *[node >= 0 for node in names if node.op is ops.ANY]])
    for node in postorder(whole):
        size = bits[node] = _bits_needed(node, [bits[arg] for arg in node.args], width)
        if size > _MAX_BITS:
            return None
        sort = "Bool" if node.sort == BOOL else f"(_ BitVec {size})"
        if node in names:
            lines.append(f"(declare-const {names[node]} {sort})")
            continue
        if node.op is ops.CONST:
            text = (
                str(node.value).lower() if node.sort == BOOL else f"(_ bv{integer_text(node.value % 2**size)} {size})"
            )
        else:
            args = [names[a] if a.sort == BOOL else f"((_ sign_extend {size - bits[a]}) {names[a]})" for a in node.args]
            text = _FORMULAS[node.op].format(*args, zero=f"(_ bv0 {size})")
        names[node] = f"t{len(lines)}"
        lines.append(f"(define-fun {names[node]} () {sort} {text})")
    return "\n".join([*lines, f"(assert {names[whole]})"])


def _bits_needed(node: Expr, args: list[int], width: int) -> int:
    """Return a size that holds a node's operands and its value. A boolean's is that of what it compares."""
    op = node.op
    if not args:
        return int(node.value).bit_length() + 1 if op is ops.CONST else width
    if op is ops.SHL:
        count = node.args[1]
        return max(args[0] + (max(count.value, 0) if count.op is ops.CONST else width), args[1])
    if op is ops.MUL:
        return sum(args)
    return max(args) + (op.divides or op in (ops.ADD, ops.SUB, ops.NEG, ops.ABS))
