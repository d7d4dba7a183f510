"""The kinds of node that a target or a notation does not want a result to bring in.

The cheapest tree can be odd or slow to compile: `y // -7 + 1`, `min(i, j) > 0`, or `(i - 1) % n`, whose dividend may be
negative and so needs a fix-up in C. An input that has such a node may keep it, in any equal form. So the test is one of
counting: a result has no more nodes of a kind than the input, and they mention no other variables.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from quotient.core.context import Context
from quotient.core.derivation.edits import Use
from quotient.core.matching.library import CompiledRule
from quotient.ir import ops
from quotient.ir.expr import HAS_BITS, Expr, const, postorder
from quotient.ir.identities import Scopes
from quotient.ir.limits import MAX_FOLDED_SHIFT
from quotient.ir.notations.mlir import Header, has_affine_operator
from quotient.ir.notations.rounding import is_divisibility_test
from quotient.ir.sums import summands
from quotient.query.options import Options

Kind: TypeAlias = tuple[str, Callable[[Expr], bool]]  # what it is called, and whether a node is of it

# The rules by which a division that rounds toward zero becomes one that rounds down. Backward, they lead to C's.
TRUNCATING_RULES = {
    ops.FLOORDIV: ("truncdiv-to-floor", "truncdiv-negatives-to-floor", "truncdiv-exact"),
    ops.FLOORMOD: ("truncmod-to-floor", "truncmod-negatives-to-floor"),
}
# Backward, these write a division by a power of two as the shift or the mask that needs no fix-up at either sign.
_SHIFTING_RULES = {ops.FLOORDIV: "shr-to-div", ops.FLOORMOD: "mask-to-mod"}
_SPELT_OUT = (ops.CEILDIV, ops.EUCDIV, ops.EUCMOD)  # in C and in TVM, with a fix-up


class _Tally(NamedTuple):
    nodes: int
    variables: int  # in those nodes, as a bit set


class Unwanted:
    """Counts the unwanted nodes in expressions, under a query's own facts."""

    def __init__(
        self, context: Context, scopes: Scopes, rules: list[CompiledRule], options: Options, start: Expr
    ) -> None:
        self._context = context
        self._scopes = scopes
        self._rules = {rule.name: rule for rule in rules if rule.is_shipped}
        self._tallies: dict[str, dict[Expr, _Tally]] = {}
        self.may_shift = bool(start.flags & HAS_BITS) and options.target is not None and options.notation != "mlir"
        self.kinds: list[Kind] = []
        if options.target is not None or options.notation == "mlir":
            self.kinds.append(("a negative divisor", lambda node: node.op.divides and self._is_negative(node.args[1])))
        if options.target is not None:
            self.kinds.append(("a dividend that may be negative", self._has_doubtful_dividend))
            self.kinds.append(("a `min` or `max`", lambda node: node.op in (ops.MIN, ops.MAX)))
        if options.notation == "c":
            self.kinds.append(("a division that C has no operator for", self._is_not_in_c))
        if options.notation == "tvm":
            self.kinds.append(("a division that TVM has no operator for", lambda node: node.op in _SPELT_OUT))
        if options.notation == "mlir":
            self.kinds += _not_affine(options.header)

    def introduced(self, old: Expr, new: Expr) -> str | None:
        """Return the name of a kind of node that `new` brings in."""
        for kind in self.kinds:
            if (after := self._tally(kind, new)).nodes:
                before = self._tally(kind, old)
                if after.nodes > before.nodes or after.variables & ~before.variables:
                    return kind[0]
        return None

    def is_wanted(self, node: Expr) -> bool:
        """Whether the node itself, whatever its arguments hold, is of no unwanted kind."""
        return not any(test(node) for _, test in self.kinds)

    def truncations(self, node: Expr, context: Context) -> Iterator[Use]:
        """Yield the uses of rules by which a division that rounds down equals one that rounds toward zero."""
        for rule in filter(None, map(self._rules.get, TRUNCATING_RULES.get(node.op, ()))):
            bindings = dict(zip(rule.variables, node.args, strict=True))
            if not any(True for _ in context.unproved(rule, bindings)):
                yield Use(rule, bindings)

    def shifting(self, node: Expr) -> Use | None:
        """Return the use of a rule by which a division is a shift or a mask, if the result may have those."""
        rule = self._rules.get(_SHIFTING_RULES.get(node.op, "")) if self.may_shift else None
        if rule is None or node.args[1].op is not ops.CONST:
            return None
        dividend, divisor = node.args[0], node.args[1].value
        if divisor < 1 or divisor.bit_count() > 1 or divisor.bit_length() > MAX_FOLDED_SHIFT:
            return None
        operand = const(divisor.bit_length() - 1 if node.op is ops.FLOORDIV else divisor - 1)
        return Use(rule, dict(zip(rule.variables, (dividend, operand), strict=True)))

    def _tally(self, kind: Kind, root: Expr) -> _Tally:
        name, test = kind
        done = self._tallies.setdefault(name, {})
        for node in postorder(root, skip=done):
            nodes, variables = (1, self._scopes.free_in(node)) if test(node) else (0, 0)
            is_exempt = test == self._is_not_in_c and is_divisibility_test(node)  # C's own `%` serves there
            for arg in node.args[0].args if is_exempt else node.args:
                nodes, variables = nodes + done[arg].nodes, variables | done[arg].variables
            done[node] = _Tally(nodes, variables)
        return done[root]

    def _is_negative(self, divisor: Expr) -> bool:
        low, high, _, _ = self._context.value(divisor)
        return high <= 0 or (low < 0 and all(sign < 0 for _, sign in summands(divisor).parts))

    def _has_doubtful_dividend(self, node: Expr) -> bool:
        return node.op.divides and self.shifting(node) is None and not self._context.is_nonnegative(node.args[0])

    def _is_not_in_c(self, node: Expr) -> bool:
        rounds_down = node.op in TRUNCATING_RULES and self.shifting(node) is None
        return node.op in _SPELT_OUT or (rounds_down and not any(self.truncations(node, self._context)))


def _not_affine(header: str | None) -> list[Kind]:
    """Return what MLIR does not take. Without a header, any variable may be a dimension."""
    if header is not None:
        fault = Header(header).fault
        return [("what is not affine under the header", lambda node: fault(node) is not None)]
    return [
        ("an operator that is not affine", lambda node: not has_affine_operator(node)),
        ("a product of variables", lambda node: node.op is ops.MUL and all(a.op is not ops.CONST for a in node.args)),
        ("a divisor that is no literal", lambda node: node.op.divides and node.args[1].op is not ops.CONST),
    ]
