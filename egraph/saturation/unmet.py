"""Finding out in Python which of a rule's premises fails at a match, and saying why.

egglog tells only that a match did not pass. So the premises are looked up one by one in a copy of the e-graph, in each
way that they allow, and the way that gets furthest is told. A missing property is followed through the facts that could
have given it, to its cause: `square(dot(x, b))` may be missing because no fact gives `rows(x)`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeAlias

from quotient.core import CompiledRule, Core, Unmet
from quotient.ir.declared import Property
from quotient.ir.errors import ExternalError
from quotient.ir.expr import TRUE, Expr, is_literal, replace
from quotient.ir.ops import BOOL
from quotient.rules.model import Premise, PremiseKind, is_literal_variable
from quotient.rules.patterns import Calls, computed, is_numeric, substituted, variables_in
from quotient.rules.premises import is_relation
from quotient.saturation.contents import Contents
from quotient.saturation.ematching import EMatcher
from quotient.saturation.instances import Refusal, rewritten

Bindings: TypeAlias = dict[Expr, Expr]

_MAX_WAYS = 500  # in which the premises of one match are tried
_MAX_FACTS = 1_000  # through which a missing property is followed


class _Way(NamedTuple):
    """How far one choice of bindings gets through the premises of one of a rule's rewrites."""

    rule: CompiledRule
    bindings: Bindings
    met: int  # how many premises and clauses it meets
    failed: Premise | Expr | None  # the first that it does not


class Verdict(NamedTuple):
    rule: CompiledRule
    bindings: Bindings  # as far as the premises were met
    result: Expr | Refusal


class Inquiry:
    """Judges matches in a whole e-graph."""

    def __init__(self, core: Core, contents: Contents, calls: Calls) -> None:
        self._core = core
        self._contents = contents
        self._calls = calls
        self._matcher = EMatcher(contents.members.__getitem__, contents.binding)

    def verdict(self, rule: CompiledRule, bindings: Bindings, before: Expr) -> Verdict:
        """Return what one direction of a rule makes of a match of its left side, or what stands against that."""
        own = [r for r in self._core.rules if r.rewrite.rule is rule.rewrite.rule]
        own = [r for r in own if r.rewrite.backward == rule.rewrite.backward]
        way = self._furthest((r, bindings) for r in own if not r.rewrite.finds_exceptions)
        assert way is not None
        if way.failed is not None:
            cause = way.failed if isinstance(way.failed, Expr) and not is_numeric(way.failed) else self._unmet(way)
            return Verdict(way.rule, way.bindings, Refusal(cause))
        about = {variable: way.bindings[variable] for variable in way.rule.rewrite.unless_about or ()}
        exception = self._furthest((r, bindings | about) for r in own if r.rewrite.finds_exceptions)
        if exception is not None and exception.failed is None and (unless := rule.rewrite.rule.unless) is not None:
            claim = self._core.restore(substituted(unless, exception.bindings))
            unmet = Unmet(unless, claim, f"it fires `unless {unless}`, and here {claim!r} holds")
            return Verdict(way.rule, way.bindings, Refusal(unmet))
        return Verdict(way.rule, way.bindings, rewritten(self._core, way.rule, way.bindings, before))

    def why_missing(self, read: Expr) -> str:
        """Return why a property has no value, in words that follow its name."""
        return self._cause(read)[0]

    def _cause(self, read: Expr) -> tuple[str, bool]:
        """Return what `why_missing` does, and whether a fact had all the values that it reads and still failed."""
        cause, seen = read, {read}
        while (way := self._furthest(self._facts_for(cause))) is not None and way.failed is not None:
            if (deeper := self._missing(way)) is None:
                return f"and {way.rule.rewrite.rule.title} {self._unmet(way).reason}", True
            if deeper in seen or len(seen) > _MAX_FACTS:
                break
            seen.add(cause := deeper)
        lack = "but no fact shows it" if is_relation(cause) else "but no fact gives it a value"
        return lack if cause is read else f"which rests on {self._shown(cause)}, {lack}", False

    def _facts_for(self, read: Expr) -> Iterator[tuple[CompiledRule, Bindings]]:
        """Yield each fact whose property and arguments match some terms, with its bindings."""
        owners = [owner for arg in read.args if (owner := self._contents.find(arg)) is not None]
        for fact in self._core.rules if len(owners) == len(read.args) else ():
            if fact.rewrite.lhs.op is read.op:
                yield from ((fact, found) for found in self._matches(fact.rewrite.lhs.args, owners, {}))

    def _furthest(self, starts: Iterable[tuple[CompiledRule, Bindings]]) -> _Way | None:
        ways = islice((way for rule, bindings in starts for way in self._ways(rule, bindings, 0)), _MAX_WAYS)
        best = None
        for way in ways:
            if way.failed is None:
                return way
            best = way if best is None or way.met > best.met else best
        return best

    def _ways(self, rule: CompiledRule, bindings: Bindings, met: int) -> Iterator[_Way]:
        """Yield the ways through a rule's premises, given that so many are met. Its clauses come after its guard's."""
        premises = rule.rewrite.premises
        if met == rule.rewrite.in_guard and (clause := self._failed_clause(rule, bindings)) is not None:
            yield _Way(rule, bindings, met, clause)
        elif met == len(premises):
            yield _Way(rule, bindings, met, None)
        else:
            found = list(islice(self._meeting(premises[met], bindings), _MAX_WAYS))
            yield from [] if found else [_Way(rule, bindings, met, premises[met])]
            for more in found:
                yield from self._ways(rule, more, met + 1)

    def _failed_clause(self, rule: CompiledRule, bindings: Bindings) -> Expr | None:
        clauses = self._core.unproved(rule, bindings) if rule.clauses else ()
        return next((c for c in clauses if computed(substituted(c, bindings), self._calls) is not TRUE), None)

    def _meeting(self, premise: Premise, bindings: Bindings) -> Iterator[Bindings]:
        """Yield the ways to extend some bindings so that a premise is met."""
        (kind, term, value, _), contents = premise, self._contents
        if kind is PremiseKind.CALL:
            with suppress(ExternalError):  # the run never got so far as to call it
                result = computed(substituted(term, bindings), self._calls)
                if result is not None and bindings.get(value, TRUE if value is TRUE else result) is result:
                    yield bindings if value is TRUE else bindings | {value: result}
        elif isinstance(term.op, Property):
            rows = contents.values[term.op]
            if bindings.keys() >= set(variables_in(term)):
                key = tuple(self._owner(substituted(arg, bindings)) for arg in term.args)
                rows = {key: rows[key]} if key in rows else {}
            for args in sorted(rows, key=lambda args: [contents.order[owner] for owner in args]):
                yield from self._matches([*term.args, *[value] * bool(rows[args])], [*args, *rows[args][:1]], bindings)
        elif (owner := contents.find(substituted(term, bindings))) is not None:
            yield from self._matches([value], [owner], bindings)

    def _owner(self, term: Expr) -> int:
        return -1 if (owner := self._contents.find(term)) is None else owner

    def _matches(self, patterns: Sequence[Expr], owners: Sequence[int], bindings: Bindings) -> Iterator[Bindings]:
        known = {variable: self._owner(term) for variable, term in bindings.items()}
        for holes, _ in self._matcher.match_all(patterns, owners, known):
            yield bindings | {v: self._contents.binding(v, owner) for v, owner in holes.items() if v not in bindings}

    def _missing(self, way: _Way) -> Expr | None:
        """Return the property at which a way failed, if its arguments are known and it has no value."""
        if not (isinstance(way.failed, Premise) and way.failed.kind is PremiseKind.READ):
            return None
        if not way.bindings.keys() >= set(variables_in(way.failed.term)):
            return None
        read = substituted(way.failed.term, way.bindings)
        return read if self._contents.value(read) is None else None

    def _unmet(self, way: _Way) -> Unmet:
        failed, bindings, parts = way.failed, way.bindings, way.rule.rewrite.written
        assert failed is not None
        term, written = (
            (failed.term, failed.written) if isinstance(failed, Premise) else (failed, replace(failed, parts))
        )
        terms = {variable: value for variable, value in bindings.items() if not is_literal_variable(variable)}
        claim = self._core.restore(substituted(written, bindings))
        if (read := self._missing(way)) is not None:
            why, is_refused = self._cause(read)
            return Unmet(written, claim, f"needs {self._shown(read)}, {why}", is_relation(read) and not is_refused)
        if isinstance(failed, Premise) and failed.kind is PremiseKind.IS:
            found = self._shown(substituted(term, bindings))
            return Unmet(written, claim, f"needs {written}, but nothing equal to {found} matches `{failed.value}`")
        if isinstance(failed, Premise) and failed.kind is PremiseKind.READ:
            value = None if is_relation(term) else self._contents.value(substituted(term, bindings))
            lack = (
                "no fact shows it" if value is None or is_literal(value) else f"it is {self._shown(value)}, no literal"
            )
            return Unmet(written, claim, f"needs {claim!r}, but {lack}")
        values = [f"{self._shown(substituted(parts.get(v, v), terms))} = {bindings[v]!r}" for v in variables_in(term)]
        wanted = "" if written.sort == BOOL else "a value for "
        reason = f"needs {wanted}{self._shown(substituted(written, terms))}"
        return Unmet(written, claim, reason + (f", but {', '.join(values)}" if values else ""))

    def _shown(self, term: Expr) -> str:
        return repr(self._core.restore(term))
