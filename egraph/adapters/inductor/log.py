"""The log of what changed in each kernel, with a command that explains each index."""

from __future__ import annotations

import logging
import shlex

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, replace, var
from quotient.loops import LoopNest

logger = logging.getLogger("quotient.inductor")


def log_changes(old: LoopNest, new: LoopNest) -> None:
    if not logger.isEnabledFor(logging.INFO):
        return
    # A term that we cannot read has no text, so it stands as a variable.
    boxes = [node for node in postorder(*old.loops.values(), *old.indices) if node.op is ops.BOX]
    names = {box: var(f"opaque{number}", box.sort) for number, box in enumerate(boxes)}

    def text(expr: Expr) -> str:
        return str(replace(expr, names))

    def loops(nest: LoopNest) -> str:
        return ", ".join(f"{name} < {text(extent)}" for name, extent in nest.loops.items())

    logger.info("loops\nbefore: %s\nafter:  %s", loops(old), loops(new))
    for before, after in zip(old.indices, new.indices, strict=True):
        if before is after or before.sort not in (ops.INT, ops.BOOL):
            continue
        start = replace(before, new.definitions)
        facts = new.facts_at(new.variables_of(start, after))
        assumptions = [f"--assume={text(fact)}" for fact in facts]
        command = shlex.join(
            ["quotient", "explain", *(f"({e})" if e[0] == "-" else e for e in map(text, (start, after))), *assumptions]
        )
        logger.info("index\nbefore: %s\nafter:  %s\n%s", text(before), text(after), command)
