"""The search for loops whose indices need no division.

In `for i < n * 4: A[i // 4 * 5 + i % 4]`, the index takes `i` apart again. With `i = i_0 * 4 + i_1`, two loops count
the parts themselves, and the simplifier finds `A[i_0 * 5 + i_1]`. So each divisor in an index proposes a split, which
is legal if the extent is proved a multiple of it, and is kept if fewer divisions are executed afterwards. Where one
dividend counts through several loops, as `(i * 6 + j) // 4` does, those are fused first and then split anew.

Sizes are often known to be multiples: `n % 4 == 0`. Such a size is written as `n_by_4 * 4` during the search, which
turns questions of divisibility into polynomial arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace as updated
from itertools import count
from typing import TYPE_CHECKING, Any

from quotient.engine.entry import options_for, solve_query, whole
from quotient.ir import ops
from quotient.ir.build import eq
from quotient.ir.errors import ContradictionError, UndefinedError
from quotient.ir.expr import TRUE, UNIQUE, Expr, const, postorder, replace, requirement, var
from quotient.ir.ratios import product
from quotient.ir.scope import free_variables
from quotient.loops.model import LoopNest, LoopStep, digits
from quotient.loops.reading import chosen_loops, least_extents, read_nest
from quotient.query.model import ExprLike, Query, as_facts
from quotient.query.options import Options

if TYPE_CHECKING:
    from quotient.engine.run import Run

_MAX_WORK = 20_000  # nodes in all queries, after which no more splits are tried
_ZERO, _ONE = const(0), const(1)
# These save a division by hiding the digits that a split goes by: `i // 4 + i % 4 * 7` becomes `i * 7 % 27`.
_HIDING_RULES = ("mod-meets-quotient", "mod-meets-dividend", "sub-div-wraps", "add-mod-wraps")
_RING = (ops.ADD, ops.SUB, ops.NEG, ops.MUL, ops.VAR, ops.CONST)


def split_loops(
    loops: Mapping[Any, ExprLike],
    indices: Iterable[ExprLike],
    *,
    keep: Iterable[str | Expr] = (),
    fuse: Iterable[str | Expr] = (),
    shortest: Mapping[Any, int] | None = None,
    **keywords: Any,
) -> LoopNest:
    """Return loops that run the same iterations in the same order with fewer divisions, and the simplified indices.

    `loops` maps each variable to its extent, outermost first. A loop in `keep` is left whole, and one in `fuse` may be
    fused with the loop around it. `shortest` has the least extent that the innermost piece of a loop may have, for a
    loop that is to be vectorised. The other keywords are those of `simplify`.
    """
    options = options_for(keywords, proving=False)
    nest = read_nest(loops, indices, keywords.get("assume"), options)
    searching = options_for(keeping_digits(keywords), proving=False)
    search = _Search(nest, searching, set(chosen_loops("keep", keep, nest)), set(chosen_loops("fuse", fuse, nest)))
    return search.best(least_extents(shortest, nest), options)


def keeping_digits(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Check the keywords of `simplify`, and return them with the rules that hide an index's digits disabled."""
    hiding = _HIDING_RULES if options_for(keywords, proving=False).builtin else ()
    return {**keywords, "disable": [*as_facts(keywords.get("disable")), *hiding]}


class _Search:
    def __init__(self, nest: LoopNest, options: Options, keep: set[Expr], fuse: set[Expr]) -> None:
        self._start, self._options, self._keep = nest, options, keep
        self._fusable = fuse - keep  # with the loop around it
        self._runs: dict[tuple[Expr, tuple[Expr, ...], bool], Run] = {}
        self._work = 0
        self._names = set(free_variables(*nest.loops, *nest.loops.values(), *nest.indices, *nest.assumptions))

    def best(self, shortest: Mapping[Expr, int], last: Options) -> LoopNest:
        """Return the best nest found. `last` has the options for the simplification that follows the search."""
        self._run(_ZERO, self._start.facts_at())  # which raises if the assumptions contradict each other
        nest, sizes = self._factored(self._start)
        nest = self._simplified(nest, LoopStep("simplify", "by the ranges of the loops and the assumptions", {}))
        nest = self._improved(nest)
        for variable, length in shortest.items():
            nest = self._lengthened(nest, variable, length)
        if last != self._options:
            self._options, self._runs = last, {}
        values = nest.definitions.items()
        nest = updated(nest, definitions={name: self._definition(value, nest) for name, value in values})
        if not sizes:
            return self._simplified(nest, LoopStep("simplify", "with the loops settled", {}), sums_too=True)
        step = LoopStep("restore", "back to the sizes that were given", sizes)
        facts = tuple(replace(fact, nest.definitions) for fact in self._start.assumptions)
        nest = updated(nest, assumptions=facts).substituted(sizes)
        tidy = self._simplified(nest, step, sums_too=True)
        # `n // 4 * i` costs what `n * i // 4` does, but only the first has a division that can be hoisted.
        is_no_worse = updated(tidy, loops=nest.loops).divisions <= nest.divisions
        return tidy if is_no_worse else updated(nest, steps=(*nest.steps, step))

    def _factored(self, nest: LoopNest) -> tuple[LoopNest, dict[Expr, Expr]]:
        """Return the nest with each size that is a known multiple as a product, and the value of each new variable."""
        from quotient.core import Core  # not before it is needed, so that `import quotient` is quick

        sizes: dict[Expr, Expr] = {}
        used = free_variables(*nest.loops.values(), *nest.indices)
        candidates = [name for name in used if name.sort == ops.INT and name not in nest.loops]
        for size in candidates:
            facts = tuple(fact for fact in nest.facts_at() if size in free_variables(fact))
            if not any(node.op.divides for node in postorder(*facts)):
                continue
            _, _, modulus, remainder = Core(Query(size, facts), self._options).bounds()
            if modulus > 1 and remainder == 0:
                quotient = self._fresh(f"{size.value}_by_{modulus}", nest)
                sizes[quotient] = sizes.pop(size, size) // modulus
                candidates.append(quotient)
                step = LoopStep("factor", f"it is a multiple of {modulus}", {size: quotient * modulus})
                nest = nest.substituted(step.substitution)
                known = (self._fact(fact) if quotient in free_variables(fact) else fact for fact in nest.assumptions)
                facts = tuple(fact for fact in known if fact is not TRUE)
                nest = updated(nest, assumptions=facts, steps=(*nest.steps, step))
        return nest, sizes

    def _improved(self, nest: LoopNest, may_fuse: bool = True) -> LoopNest:
        """Return the nest after the first change that saves divisions, again and again."""
        while better := next((new for new in self._changes(nest, may_fuse) if new.divisions < nest.divisions), None):
            nest = better
        return nest

    def _lengthened(self, nest: LoopNest, variable: Expr, length: int) -> LoopNest:
        """Return the nest with as many of a loop's innermost pieces fused again as it takes to reach a length."""
        pieces, run, total = nest.variables_of(nest.definitions[variable]), list[Expr](), 1
        while pieces and total < length:
            run.insert(0, pieces.pop())
            total *= extent.value if (extent := nest.loops[run[0]]).op is ops.CONST else length
        return (len(run) > 1 and self._fused(nest, run, "the innermost is too short for a vector")) or nest

    def _definition(self, value: Expr, nest: LoopNest) -> Expr:
        """Return a variable's value without the divisions that cancel, which fusing its pieces has left."""
        if any(node.op.divides for node in postorder(value)):
            with suppress(ContradictionError):  # a loop is empty
                return self._run(value, nest.facts_at(nest.variables_of(value))).result
        return value

    def _changes(self, nest: LoopNest, may_fuse: bool) -> Iterator[LoopNest]:
        for variable, inner in dict.fromkeys(self._proposed_splits(nest)):
            if self._work < _MAX_WORK and (split := self._split(nest, variable, inner)):
                yield split
        for variables in dict.fromkeys(self._proposed_fusions(nest) if may_fuse else ()):
            if self._work < _MAX_WORK and (fused := self._fused(nest, variables, "they are divided together")):
                yield self._improved(fused, may_fuse=False)

    def _proposed_splits(self, nest: LoopNest) -> Iterator[tuple[Expr, Expr]]:
        """Yield a loop variable and an extent for its inner part, after which a dividend steps by its divisor."""
        for node in nest.varying_divisions():
            dividend, divisor = node.args
            for variable in () if nest.variables_of(divisor) else nest.variables_of(dividend):
                stride = None if variable in self._keep else _stride(dividend, variable)
                if stride is None or nest.variables_of(stride):
                    continue
                if stride.op is ops.CONST and divisor.op is ops.CONST:
                    yield variable, const(abs(divisor.value) // (math.gcd(stride.value, divisor.value) or 1))
                    continue
                if stride is not _ONE and (inner := self._quotient(divisor, stride, nest)) is not None:
                    yield variable, inner
                yield variable, divisor

    def _proposed_fusions(self, nest: LoopNest) -> Iterator[tuple[Expr, ...]]:
        """Yield each run of adjacent loops that may be fused, and whose variables are in one dividend."""
        order = list(nest.loops)
        for node in nest.varying_divisions():
            runs: list[list[Expr]] = []
            for variable in nest.variables_of(node.args[0]):
                around = order[order.index(variable) - 1]
                if runs and runs[-1][-1] is around and variable in self._fusable and around not in self._keep:
                    runs[-1].append(variable)
                else:
                    runs.append([variable])
            yield from (tuple(run) for run in runs if len(run) > 1)

    def _split(self, nest: LoopNest, variable: Expr, inner: Expr) -> LoopNest | None:
        extent = nest.loops[variable]
        outer = None if inner is _ONE else self._quotient(extent, inner, nest)
        if outer is None or outer in (_ZERO, _ONE) or not self._are_counts([inner], nest):
            return None
        high, low = self._fresh(f"{variable.value}_0", nest), self._fresh(f"{variable.value}_1", nest)
        self._fusable |= {high, low} if variable in self._fusable else {low}
        reason = f"its extent, {extent}, is {outer} times {inner}"
        step = LoopStep("split", reason, {variable: high * inner + low})
        return self._with_loops(nest, {high: outer, low: inner}, step)

    def _fused(self, nest: LoopNest, variables: Sequence[Expr], reason: str) -> LoopNest | None:
        extents = [nest.loops[variable] for variable in variables]
        if not self._are_counts(extents[1:], nest):
            return None
        fused = self._fresh("_".join(variable.value for variable in variables), nest)
        self._fusable |= {fused} if variables[0] in self._fusable else set()
        step = LoopStep("fuse", reason, digits(fused, dict(zip(variables, extents, strict=True))))
        return self._with_loops(nest, {fused: product(extents)}, step)

    def _with_loops(self, nest: LoopNest, new: Mapping[Expr, Expr], step: LoopStep) -> LoopNest:
        """Return the nest with new loops in the place of those whose variables the step replaces."""
        loops: dict[Expr, Expr] = {}
        for variable, extent in nest.loops.items():
            loops |= new if variable in step.substitution else {variable: extent}
        return self._simplified(updated(nest, loops=loops).substituted(step.substitution), step)

    def _simplified(self, nest: LoopNest, step: LoopStep, sums_too: bool = False) -> LoopNest:
        """Return the nest with its expressions simplified, and the step recorded. Polynomials can wait for the end."""
        runs: dict[Run, None] = {}

        def simple(expr: Expr) -> Expr:
            if expr.args and (sums_too or not all(node.op in _RING for node in postorder(expr))):
                with suppress(ContradictionError):  # a loop is empty
                    run = self._run(expr, nest.facts_at(nest.variables_of(expr)))
                    if run.result is not expr:
                        runs[run] = None
                    return run.result
            return expr

        loops = {variable: simple(extent) for variable, extent in nest.loops.items()}
        nest = updated(nest, loops=loops)
        nest = updated(nest, indices=tuple(map(simple, nest.indices)))
        if runs or step.substitution:
            nest = updated(nest, steps=(*nest.steps, updated(step, runs=tuple(runs))))
        return nest

    def _quotient(self, multiple: Expr, factor: Expr, nest: LoopNest) -> Expr | None:
        """Return what `factor` must be multiplied by to give `multiple`, if that is a whole number for all sizes."""
        if multiple.op is ops.CONST and factor.op is ops.CONST:
            return const(multiple.value // factor.value) if factor.value and not multiple.value % factor.value else None
        if factor.flags & UNIQUE:
            return None
        with suppress(UndefinedError):  # the factor is 0
            quotient = self._run(multiple // factor, nest.facts_at()).result
            if self._is_defined(quotient, nest) and self._proves(eq(quotient * factor, multiple), nest):
                return quotient
        return None

    def _are_counts(self, extents: Sequence[Expr], nest: LoopNest) -> bool:
        """Tell whether extents can be computed before the loops, and are not negative. Two that are would multiply."""
        return all(self._is_defined(extent, nest) and self._proves(extent >= 0, nest) for extent in extents)

    def _is_defined(self, expr: Expr, nest: LoopNest) -> bool:
        return all(claim is None or self._proves(claim, nest) for claim in map(requirement, postorder(expr)))

    def _proves(self, claim: Expr, nest: LoopNest) -> bool:
        return self._run(claim, nest.facts_at(), proving=True).verdict is True

    def _fact(self, fact: Expr) -> Expr:
        """Return a fact simplified by itself. It is never computed, so it need not suit a machine."""
        return solve_query(Query(fact), updated(self._options, width=None, target=None, loops=()), whole).result

    def _run(self, expr: Expr, facts: tuple[Expr, ...], proving: bool = False) -> Run:
        key = expr, facts, proving
        if key not in self._runs:
            self._work += sum(1 for _ in postorder(expr))
            run = self._runs[key] = solve_query(Query(expr, facts, proving), self._options, whole)
            self._runs.setdefault((run.result, facts, proving), run)  # a result is not simplified again
        return self._runs[key]

    def _fresh(self, name: str, nest: LoopNest) -> Expr:
        taken = self._names.union(*(free_variables(*step.substitution.values()) for step in nest.steps))
        return next(new for marks in count() if (new := var(name + "_" * marks)) not in taken)


def _stride(expr: Expr, variable: Expr) -> Expr | None:
    """Return the factor of a variable in a sum, up to its sign; None unless the variable is in just one summand."""
    factors = []
    while expr is not variable:
        holders = [arg for arg in expr.args if variable in free_variables(arg)]
        if expr.op not in _RING or len(holders) > 1:
            return None
        if expr.op is ops.MUL:
            factors += [arg for arg in expr.args if arg is not holders[0]]
        expr = holders[0]
    return product(factors)
