"""What a text says about its expression as a whole, and a result must keep.

That is the header of an MLIR map or set, or that C or TVMScript computes in 64 bits. The engine never sees a frame: it
is taken off the input and put back on the result, as a marker. So the result of `(long)x * y * 1` is
`mark("long", x * y)`, which is written `(long)x * y`.
"""

from __future__ import annotations

import re

from quotient.ir import ops
from quotient.ir.expr import Expr, make, postorder, with_args

WIDE_BITS = 64

# Each goes before those that it can stand in for.
WIDE_FRAMES = ("int64_t", "long", "long long", "T.Cast", "T.int64")
_HEADER = re.compile(r"(#[\w$.]+\s*=\s*)?affine_(map|set)\s*<")


def is_header(text: str) -> bool:
    """Tell whether a text starts as an MLIR map or set does."""
    return _HEADER.match(text) is not None


def framed(expr: Expr, frame: str | None) -> Expr:
    """Return an expression under a frame. A variable or a small literal is the same at any width, and needs none."""
    if frame is None or (frame in WIDE_FRAMES and not expr.args):
        return expr
    return make(ops.MARK, (expr,), frame, expr.sort)


def unframed(root: Expr) -> tuple[Expr, str | None]:
    """Return an expression without its frame, and the frame. If any part is computed in 64 bits, the whole is."""
    if root.op is ops.MARK and is_header(root.value):
        return root.args[0], root.value
    done: dict[Expr, Expr] = {}
    found = set()
    for node in postorder(root):
        if node.op is ops.MARK and node.value in WIDE_FRAMES:
            found.add(node.value)
            done[node] = done[node.args[0]]
        else:
            done[node] = with_args(node, [done[arg] for arg in node.args])
    return done[root], min(found, key=WIDE_FRAMES.index, default=None)
