"""Computing expressions in N-bit integers, as a second implementation that shares nothing with the engine's proofs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.scope import free_variables

_LAZY = {ops.AND: "({} and {})", ops.OR: "({} or {})", ops.SELECT: "({1} if {0} else {2})"}


def _count(value: int) -> int:
    if value < 0:
        raise ValueError("negative shift count")
    return value


def compiled(expr: Expr, variables: Sequence[Expr], width: int | None, wraps: bool) -> Callable[..., object]:
    """Return a function that is None where an operator is undefined, or where one overflows unless it `wraps`."""
    half = 1 << (width or 1) - 1
    names: dict[str, object] = {}

    def fit(value: int) -> int:
        if width is not None and not -half <= value < half:
            if not wraps:
                raise OverflowError
            return (value + half) % (2 * half) - half
        return value

    def source(node: Expr) -> str:
        args = list(map(source, node.args))
        if node.op in _LAZY:
            return _LAZY[node.op].format(*args)
        if node.args:
            names[f"_{node.op.name}"] = node.op.total
            args[1:] = [f"({args[1]} or 1 // 0)"] if node.op.divides else args[1:]
            args[1:] = [f"count({args[1]})"] if node.op.shifts else args[1:]
            text = f"_{node.op.name}({', '.join(args)})"
        else:
            text = f"v{variables.index(node)}" if node.op is ops.VAR else str(node.value)
        return f"fit({text})" if node.sort == ops.INT else text

    parameters = ", ".join(f"v{place}" for place in range(len(variables)))
    function = eval(f"lambda {parameters}: {source(expr)}", names | {"fit": fit, "count": _count})

    def value(*point: int) -> object:
        try:
            return function(*point)
        except (ArithmeticError, ValueError):
            return None

    return value


def wrong_point(expr: Expr, result: Expr, assumptions: Sequence[Expr], width: int) -> dict[str, int] | None:
    """Return a point at which nothing in `expr` overflows and `result`, with wrapping, differs. All are tried."""
    variables = free_variables(expr, *assumptions)
    wanted, got = compiled(expr, variables, width, wraps=False), compiled(result, variables, width, wraps=True)
    facts = [compiled(fact, variables, None, wraps=False) for fact in assumptions]
    reach = (1 << width - 1) + 2  # a variable that is not evaluated need not fit
    for point in product(range(-reach, reach), repeat=len(variables)):
        if (value := wanted(*point)) is not None and got(*point) != value and all(fact(*point) for fact in facts):
            return {variable.value: number for variable, number in zip(variables, point, strict=True)}
    return None
