"""A loop nest with its indices, and the steps that led to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import TYPE_CHECKING, Literal

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, replace
from quotient.ir.scope import free_variables

if TYPE_CHECKING:
    from quotient.engine.run import Run

_UNKNOWN_SIZE = 256  # what a variable in an extent counts as


@dataclass(frozen=True)
class LoopStep:
    """A change of variables, and the simplifications that followed from it."""

    kind: Literal["simplify", "split", "fuse", "factor", "restore"]
    reason: str
    substitution: Mapping[Expr, Expr]
    runs: tuple[Run, ...] = field(default=(), repr=False)  # one for each extent and index that became simpler

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.substitution.items())
        return f"{self.kind}{' ' if values else ''}{values}: {self.reason}"


@dataclass(frozen=True)
class LoopNest:
    """Loops that run the original iterations in the original order, and the indices in terms of their variables."""

    loops: Mapping[Expr, Expr]  # each variable counts from 0 up to its extent; the outermost is first
    indices: tuple[Expr, ...]
    definitions: Mapping[Expr, Expr]  # the value of each original loop's variable
    assumptions: tuple[Expr, ...] = field(default=(), repr=False)
    steps: tuple[LoopStep, ...] = field(default=(), repr=False)

    @property
    def divisions(self) -> int:
        """An estimate of how many divisions are executed within the loops, if each is hoisted as far as it can be."""
        iterations, count = {}, 1
        for variable, extent in self.loops.items():
            count *= max(_estimate(extent), 1)
            iterations[variable] = count
        return sum(max(iterations[name] for name in self.variables_of(node)) for node in self.varying_divisions())

    def variables_of(self, *exprs: Expr) -> list[Expr]:
        """Return the loop variables that some expressions mention, outermost first."""
        names = set(free_variables(*exprs))
        return [variable for variable in self.loops if variable in names]

    def varying_divisions(self) -> list[Expr]:
        """Return the divisions and remainders in the indices that depend on a loop variable, operands first."""
        return [node for node in postorder(*self.indices) if node.op.divides and self.variables_of(node)]

    def facts_at(self, variables: Iterable[Expr] = ()) -> tuple[Expr, ...]:
        """Return what holds within some of the loops. Nothing is taken from the others, which may be empty."""
        within = list(variables)
        known = [fact for fact in self.assumptions if set(self.variables_of(fact)) <= set(within)]
        return (*known, *(bound for name in within for bound in (name >= 0, name < self.loops[name])))

    def substituted(self, values: Mapping[Expr, Expr]) -> LoopNest:
        """Return the nest with some variables replaced in its extents, indices, definitions and assumptions."""
        return LoopNest(
            {variable: replace(extent, values) for variable, extent in self.loops.items()},
            tuple(replace(index, values) for index in self.indices),
            {variable: replace(value, values) for variable, value in self.definitions.items()},
            tuple(replace(fact, values) for fact in self.assumptions),
            self.steps,
        )

    def explain(self) -> str:
        """Return each change of variables with its reason, and the chain of rewrites for all that it made simpler."""
        lines = []
        for step in self.steps:
            lines += [str(step), *(indent(str(run.explain()), "  ") for run in step.runs)]
        return "\n".join(lines)

    def __str__(self) -> str:
        lines = [f"{'  ' * depth}for {name} < {extent}:" for depth, (name, extent) in enumerate(self.loops.items())]
        return "\n".join([*lines, *(f"{'  ' * len(lines)}{index}" for index in self.indices)])


def digits(fused: Expr, loops: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """Return the variables of some adjacent loops in terms of one that counts through them all."""
    outermost, *inner = loops
    values, rest = {}, fused
    for variable in reversed(inner):
        values[variable], rest = rest % loops[variable], rest // loops[variable]
    return {outermost: rest, **{variable: values[variable] for variable in inner}}


def _estimate(extent: Expr) -> int:
    """Return a likely value of an extent, such that those of a loop's pieces multiply to the loop's own."""
    values: dict[Expr, int] = {}
    for node in postorder(extent):
        operands = [values[arg] for arg in node.args]
        if node.op is ops.CONST:
            values[node] = abs(node.value)
        elif node.op in (ops.SUB, ops.NEG):
            values[node] = sum(operands)  # or `n - m` would count as empty
        else:
            values[node] = _UNKNOWN_SIZE if node.op.total is None or node.op is ops.SHL else node.op.total(*operands)
    return values[extent]
