"""What TVM simplifies an expression to, read back so that it can be evaluated and printed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, apply, const, var
from tvm_peer import Tvm

_RENAMED = {"Div": "truncdiv", "Mod": "truncmod"}
_FIELDS = {"Select": ("condition", "true_value", "false_value"), "Not": ("a",)}


def tvm_result(expr: Expr, facts: Sequence[Expr]) -> Expr | None:
    """None where TVM fails, as on a literal past int64."""
    peer = Tvm()
    try:
        problem = peer.convert((expr, tuple(facts)))
    except (OverflowError, ValueError, TypeError, RuntimeError):
        return None
    (result,) = peer.simplify([problem])
    return None if isinstance(result, Exception) else _read(result, expr.sort)


def _read(root: Any, sort: ops.Sort) -> Expr:
    done: list[Expr] = []
    work: list[tuple[Any, ops.Sort]] = [(root, sort)]
    while work:
        node, sort = work.pop()
        kind = type(node).__name__
        if isinstance(node, ops.Op):
            done.append(apply(node, *[done.pop() for _ in node.params or ()]))
        elif kind == "IntImm":
            done.append(const(bool(node.value) if sort == ops.BOOL else int(node.value)))
        elif kind == "Var":
            done.append(var(str(node.name), sort))
        else:
            op = ops.BUILTIN[_RENAMED.get(kind, kind.lower())]
            same = sort if op is ops.SELECT else ops.INT
            work.append((op, sort))
            for field, param in zip(_FIELDS.get(kind, ("a", "b")), op.params or (), strict=True):
                work.append((getattr(node, field), same if param == ops.SAME else param))
    return done[0]
