"""Taking out of a rule what only the e-graph or Python can supply, and putting a variable in its place.

What is taken out becomes a list of premises, each of which may bind variables for those after it. The rule

    rule halve: pad(t, $n) => pad(t, gcd($n, rows(t))) if t is relu(u) and $n > 1

gets the premises `t is relu(u)`, `$n > 1`, a read of `rows(t)` and a call of `gcd`. Its right side is then a plain
pattern, `pad(t, v)`, in which `v` is the call's result. Such a variable is named by the text that it stands for.

One rule can give several rewrites: one for each side of an `or` between premises, one for each way in which its
`unless` can hold, and a second of each for properties whose values are terms such as `n + 1` and not literals.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import product
from operator import and_

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp, Property, is_external
from quotient.ir.expr import TRUE, Expr, is_literal, postorder, var, with_args
from quotient.ir.expr import replace as substitute
from quotient.ir.mistakes import did_you_mean
from quotient.ir.ops import BOOL, INT
from quotient.ir.rationals import FROM_INTEGER
from quotient.ir.scope import free_variables
from quotient.rules.model import Need, Premise, PremiseKind, Rewrite, is_literal_variable
from quotient.rules.patterns import can_fold, clauses_of, is_numeric, variables_in

_MAX_ALTERNATIVES = 16


class MisplacedError(Exception):
    """A part of a rule that cannot stand where it does. The loader turns this into a diagnostic."""

    def __init__(self, part: Expr, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.part, self.message, self.hint = part, message, hint


def is_relation(node: Expr) -> bool:
    return isinstance(node.op, Property) and node.op.is_relation


def is_computed(expr: Expr) -> bool:
    """Tell whether the `$` variables alone give the value of a pattern, with Python's help if need be."""
    return all(can_fold(node) or is_literal(node) or is_literal_variable(node) for node in postorder(expr))


def compares_literals(test: Expr) -> bool:
    """Tell whether a test is `==` or `!=` between two literals, which takes no arithmetic."""
    return test.op in (ops.EQ, ops.NE) and all(is_literal(arg) or is_literal_variable(arg) for arg in test.args)


def _needs_python(expr: Expr) -> bool:
    """Tell whether a pattern is computed from literals, in a way that egglog's integers cannot do."""
    nodes = postorder(expr) if expr.args or is_external(expr.op) else ()
    return any(is_external(node.op) or node.sort in (ops.RATIONAL, ops.STRING) for node in nodes) and is_computed(expr)


def _asks_the_graph(*roots: Expr) -> bool:
    return any(node.op is ops.IS or isinstance(node.op, Property) for node in postorder(*roots))


def _equates_terms(claim: Expr) -> bool:
    return claim.op is ops.EQ and claim.args[0].sort not in (INT, BOOL)


def with_premises(rewrite: Rewrite) -> tuple[Rewrite, ...]:
    """Return the rewrites that the engine runs for one direction of a rule. Most directions are their own."""
    rule, guard = rewrite.rule, TRUE if rewrite.guard is None else rewrite.guard
    for node in postorder(*rewrite.lhs.args if rule.is_fact else [rewrite.lhs]):
        _check_pattern(node)
    parts = rewrite.rhs, guard
    has_premises = _asks_the_graph(*parts) or any(map(_needs_python, postorder(*parts)))
    if not (has_premises or rule.is_fact or rule.unless is not None):
        return (rewrite,)
    _check_singletons(rewrite.lhs, *parts, TRUE if rule.unless is None else rule.unless)
    found: list[Rewrite] = []
    for clauses in _alternatives(guard):
        found += _variants(rewrite, clauses, None)
        for exception in () if rule.unless is None else _alternatives(rule.unless, is_exception=True):
            found += _variants(rewrite, clauses, exception)
    return tuple(found)


def _check_pattern(node: Expr) -> None:
    if isinstance(node.op, Property):
        hint = f"match a variable here, and ask for `{node.op.name}` in the guard"
        raise MisplacedError(node, f"`{node.op.name}` is a property, so no pattern can match it", hint)
    if node.op is FROM_INTEGER:
        message = f"sort mismatch: `{node}` would match a rational here, but the rule uses it as an integer"
        raise MisplacedError(node, message, "`//`, `%` and parameters of sort int take no rational; `/` divides those")


def _check_singletons(lhs: Expr, *others: Expr) -> None:
    """Refuse a relation none of whose variables stands anywhere else. Any term would meet it, so one is misspelt."""
    uses = Counter([*variables_in(lhs), *others, *[arg for node in postorder(*others) for arg in node.args]])
    for variables in map(variables_in, filter(is_relation, postorder(*others))):
        if variables and all(uses[v] == 1 and not v.value.lstrip("$").startswith("_") for v in variables):
            guess = did_you_mean(variables[0].value, [known.value for known in variables_in(lhs)])
            hint = f"{guess or 'use a variable of the left side.'} If any value will do, begin its name with `_`"
            raise MisplacedError(variables[0], f"unbound variable `{variables[0]}`: nothing else has it", hint)


def _alternatives(guard: Expr, is_exception: bool = False) -> list[list[Expr]]:
    """Return the lists of clauses of which one must hold. An `or` that the prover can take whole is left as it is."""
    if guard.op is ops.OR and (_asks_the_graph(guard) or (is_exception and any(map(_equates_terms, postorder(guard))))):
        found = [clauses for side in guard.args for clauses in _alternatives(side, is_exception)]
    elif guard.op is ops.AND:
        sides = [_alternatives(side, is_exception) for side in guard.args]
        found = [[*first, *second] for first, second in product(*sides)]
    else:
        found = [[guard] if guard is not TRUE else []]
    if len(found) > _MAX_ALTERNATIVES:
        message = f"the guard can hold in more than the limit of {_MAX_ALTERNATIVES} ways"
        raise MisplacedError(guard, message, "give a part of it a name: declare a property, with a fact for each way")
    return found


def _variants(rewrite: Rewrite, clauses: list[Expr], exception: list[Expr] | None) -> Iterator[Rewrite]:
    """Yield the rewrite for properties that are literals, and those that take over where it cannot serve."""

    def lifted(are_literals: bool, calls_for_integers: bool = rewrite.rule.unless is not None) -> Rewrite:
        result = _Lifter(rewrite, are_literals, calls_for_integers).lifted(clauses, exception)
        calls = [p for p in result.premises if p.kind is PremiseKind.CALL and not compares_literals(p.term)]
        # Python answers for these literals anyway, so let it do all their arithmetic, which then cannot overflow.
        return lifted(are_literals, True) if calls and not calls_for_integers else result

    yield (usual := lifted(are_literals=True))
    if rewrite.rule.is_fact and (large := lifted(True, True)).premises != usual.premises:
        yield replace(large, need=Need.LARGE_LITERALS)
    is_merged = isinstance(rewrite.lhs.op, Property) and rewrite.lhs.op.merge
    with suppress(MisplacedError):  # `rows(m) == $r` binds nothing unless the value is a literal
        if not is_merged and (symbolic := lifted(are_literals=False)).premises != usual.premises:
            yield replace(symbolic, need=Need.SYMBOLS)


class _Lifter:
    """Makes one rewrite. With `are_literals`, a property that is computed with is read as a `$` variable."""

    def __init__(self, rewrite: Rewrite, are_literals: bool, calls_for_integers: bool) -> None:
        self._rewrite = rewrite
        self._are_literals = are_literals
        self._calls_for_integers = calls_for_integers
        self._bound: set[Expr] = set()
        self._premises: list[Premise] = []
        self._clauses: list[Expr] = []
        self._variables: dict[Expr, Expr] = {}  # for each part that was taken out
        self._written: dict[Expr, Expr] = {}  # the part, as the rule has it, for each of those variables
        self._operands: set[Expr] = set()  # of the operators that compute

    def lifted(self, clauses: Sequence[Expr], exception: Sequence[Expr] | None) -> Rewrite:
        """Return the rewrite under some clauses or, given those of its `unless`, the one that finds exceptions."""
        rewrite, rule = self._rewrite, self._rewrite.rule
        lhs, rhs = rewrite.lhs, rewrite.rhs if exception is None else rewrite.lhs
        nodes = postorder(lhs, rhs, *clauses, *(exception or ()))
        self._operands = {*clauses, *(exception or ()), *[arg for n in nodes if _computes(n) for arg in n.args]}
        matched = [arg for arg in lhs.args if not (arg.args and is_computed(arg))] if rule.is_fact else [lhs]
        self._bound = {variable for pattern in matched for variable in variables_in(pattern)}
        for clause in clauses:
            self._clause(clause, is_exception=False)
        about = None if rule.unless is None else tuple(v for v in variables_in(rule.unless) if v in self._bound)
        if exception is not None:
            self._clauses = []
            for clause in exception:
                self._clause(clause, is_exception=True)
        in_guard = len(self._premises)
        if exception is None:
            self._require_bound(*free_variables(rhs, lhs))
            rhs = self._with_calls(self._with_reads(rhs), self._calls_for_integers)
            lhs = self._looked_up(lhs) if rule.is_fact else lhs
        return replace(
            rewrite,
            lhs=lhs,
            rhs=rhs,
            guard=reduce(and_, self._clauses) if self._clauses else None,
            premises=tuple(self._premises),
            in_guard=in_guard,
            written=self._written,
            unless_about=about,
            finds_exceptions=exception is not None,
        )

    def _clause(self, clause: Expr, is_exception: bool) -> None:
        if clause.op is ops.IS:
            self._require_bound(*variables_in(clause.args[0]))
            for node in postorder(pattern := clause.args[1]):
                _check_pattern(node)
            self._add(PremiseKind.IS, self._with_calls(self._with_reads(clause.args[0]), True), pattern, clause)
            return
        if is_relation(clause):
            self._add(PremiseKind.READ, self._looked_up(clause), TRUE, clause)
            return
        claim = self._with_reads(clause)
        for term, result in (claim.args, claim.args[::-1]) if claim.op is ops.EQ else ():
            if is_literal_variable(result) and result not in self._bound and is_computed(term):
                self._require_bound(*variables_in(term))
                self._add(PremiseKind.CALL, term, result, clause)
                return
        self._require_bound(*variables_in(claim))
        if _needs_python(claim) or (self._calls_for_integers and is_numeric(claim)):
            self._add(PremiseKind.CALL, claim, TRUE, clause)
        elif _equates_terms(claim) and (is_exception or claim is not clause):
            # The prover knows nothing of such terms that the e-graph does not.
            left, right = (self._with_calls(side, True) for side in claim.args)
            self._add(PremiseKind.IS, left, right, clause)
        else:
            self._clauses += clauses_of(self._with_calls(claim, False))

    def _add(self, kind: PremiseKind, term: Expr, value: Expr, written: Expr) -> None:
        self._premises.append(Premise(kind, term, value, written))
        self._bound.update(variables_in(term), variables_in(value))

    def _require_bound(self, *variables: Expr) -> None:
        for variable in variables:
            if variable not in self._bound:
                message = f"unbound variable `{variable}`: neither the left side nor an earlier clause binds it"
                hint = "a clause binds variables for those after it, and each side of an `or` must bind its own"
                raise MisplacedError(variable, message, hint)

    def _looked_up(self, read: Expr) -> Expr:
        """Return a property over arguments that are plain patterns."""
        return with_args(read, [self._with_calls(self._with_reads(arg), True) for arg in read.args])

    def _with_reads(self, node: Expr) -> Expr:
        """Return a pattern with a variable in the place of each property's value."""
        if node.op is ops.IS or is_relation(node):
            what = "`is`" if node.op is ops.IS else f"`{node.op.name}` holds or is not known to, so it"
            hint = "join it to the other clauses with `and` or `or`; for the opposite, write `unless`"
            raise MisplacedError(node, f"{what} can stand only as a clause of a guard", hint)
        if not isinstance(node.op, Property):
            return with_args(node, list(map(self._with_reads, node.args)))
        self._require_bound(*variables_in(node))
        may_be_literal = self._are_literals and node.sort in ops.LITERALS and node in self._operands
        return self._variable(PremiseKind.READ, self._looked_up(node), node, may_be_literal or bool(node.op.merge))

    def _with_calls(self, node: Expr, integers_too: bool) -> Expr:
        """Return a pattern with a variable in the place of each largest part that Python computes."""
        if _needs_python(node) or (integers_too and node.args and is_numeric(node)):
            self._require_bound(*variables_in(node))
            return self._variable(PremiseKind.CALL, node, substitute(node, self._written), True)
        return with_args(node, [self._with_calls(arg, integers_too) for arg in node.args])

    def _variable(self, kind: PremiseKind, term: Expr, written: Expr, is_literal: bool) -> Expr:
        if term not in self._variables:
            name = "$" * is_literal + (f"rational({written})" if written.op is FROM_INTEGER else str(written))
            name += "'" * sum(variable.value.rstrip("'") == name for variable in self._written)
            self._variables[term] = variable = var(name, term.sort)
            self._written[variable] = written
            self._add(kind, term, variable, written)
        return self._variables[term]


def _computes(node: Expr) -> bool:
    """Tell whether an operator needs its arguments' values, where a constructor or `is` takes any term."""
    return can_fold(node) and (is_external(node.op) or not isinstance(node.op, DeclaredOp))
