"""`prove --smt`: hand a claim that the engine left unknown to Z3. Importing this module loads z3."""

from __future__ import annotations

from typing import Any, NamedTuple

from quotient.ir import ops
from quotient.ir.errors import ContradictionError, EvaluationError, LimitError, UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import TRUE, Expr, postorder, requirement
from quotient.ir.scope import free_variables
from quotient.query.model import Query
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter, conjunction, negation
from quotient.rules.solver import Finding, Point, satisfy

_FEW_POINTS = 1_000
_MANY_POINTS = 20_000


class Decision(NamedTuple):
    verdict: bool | None
    counterexample: dict[str, Any] | None = None  # of an unknown claim; the nth `?` is called `?n`


def decide(query: Query, refutes: bool = False) -> Decision:
    """Return a verdict only if the claim is so at every point where it is defined and the assumptions hold.

    With `refutes`, a claim that is false everywhere gets a counterexample too.
    """
    try:
        return _decide(query, refutes)
    except LimitError:  # too large for the solver, which leaves it as unknown as it was
        return Decision(None)


def _decide(query: Query, refutes: bool) -> Decision:
    interpret = Interpreter()
    claim = interpret(query.expr)
    assumed = conjunction(part for fact in map(interpret, query.assumptions) for part in (fact.defined, fact.value))
    context = conjunction([assumed, claim.defined])
    fails, holds = (conjunction([context, value]) for value in (negation(claim.value), claim.value))
    failing, holding = _find(fails), _find(holds)
    if failing.impossible and holding.impossible:
        if assumed is not TRUE and (claim.defined is TRUE or satisfy(assumed).impossible):
            raise ContradictionError("the assumptions are contradictory: Z3 shows that they hold at no point")
        failures = dict.fromkeys(
            node.op.failure for node in postorder(query.expr) if node.op.partial or requirement(node) is not None
        )
        raise UndefinedError(
            f"{' or '.join(failures) or ops.FLOORDIV.failure}: Z3 shows that the claim is defined at no point"
        )
    if failing.impossible or (holding.impossible and not (refutes and failing.point is not None)):
        return Decision(failing.impossible)
    return Decision(None, None if failing.point is None else _confirmed(query, fails, failing.point))


def _find(claim: Expr) -> Finding:
    if (point := witnesses.search(claim, _FEW_POINTS)) is not None:
        return Finding(point=point)
    finding = satisfy(claim)
    if finding.point is not None and (not finding.is_rounded or witnesses.is_met(claim, finding.point)):
        return Finding(point=witnesses.shrink(claim, finding.point))
    return finding if finding.impossible else Finding(point=witnesses.search(claim, _MANY_POINTS))


def _confirmed(query: Query, fails: Expr, point: Point) -> dict[str, Any] | None:
    """Return the point by name if evaluation agrees, which it cannot where the claim rests on something opaque."""
    if not witnesses.is_computable(fails):
        return None
    variables = free_variables(query.expr, *query.assumptions)
    values = witnesses.completed(point, variables) | point
    try:
        if not evaluate(fails, values, total=True):
            return None
    except EvaluationError:
        return None
    anys = sorted((node for node in point if node.op is ops.ANY), key=lambda node: node.value)
    return {v.value: values[v] for v in variables} | {f"?{node.value}": point[node] for node in anys}
