"""Answering what rules ask of Python: whether a guard holds, or what a match makes of a term.

A request is about e-classes, and is put to the prover with the cheapest term of each. If a clause of a user's guard
fails so, the clause itself joins the e-graph, where rules rewrite it like any term, and the prover gets its cheapest
form. That is how `f(a) == g(a)` comes to hold once both sides are in one e-class. A refused request stays open, and is
tried again only when those terms have changed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from quotient.core import Application, Builtin, CompiledRule, Core, Use
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import HAS_ANY, IMPURE, TRUE, Expr, postorder, replace
from quotient.query.report import Outcome
from quotient.rules.externals import called_by
from quotient.rules.patterns import Calls, clauses_of, computed, folded, instance, is_numeric
from quotient.saturation.backend import Handle
from quotient.saturation.compiler import EgglogRule, Kind
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.instances import Refusal, rewritten
from quotient.saturation.journal import Add, Grant
from quotient.saturation.merges import Merge
from quotient.saturation.reading import read_cheapest


@dataclass
class Replies:
    """What Python has for egglog in one iteration."""

    answers: list[Grant] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)  # the matches that Python has applied
    notes: list[Application] = field(default_factory=list)
    held_back: Counter[str] = field(default_factory=Counter)  # the matches that it has put off, by rule
    growth: int = 0  # the nodes that the merges add
    is_complete: bool = True  # whether every request was looked at


@dataclass
class _Request:
    rule: EgglogRule
    terms: tuple[Expr, ...]  # of the e-classes that it is about
    bindings: dict[Expr, Expr]
    before: Expr  # the matched term, if the request is about a whole match
    claims: list[tuple[Expr, Expr]] = field(default_factory=list)  # each clause that is not proved, and its instance


class Requests:
    def __init__(self, core: Core, preferred: Container[Expr], calls: Calls) -> None:
        self._core = core
        self._calls = calls
        self._preferred = preferred
        self._unproved: dict[tuple[object, ...], list[tuple[Expr, Expr]]] = {}
        self._has_refused = False  # whether a shipped rule has asked more than the limits allow
        self._verdicts: dict[Expr, bool] = {}
        self._refused: set[tuple[object, ...]] = set()

    def answer(
        self,
        database: Database,
        contents: Contents,
        rules: Sequence[EgglogRule],
        may_go_on: Callable[[int], bool],
        iteration: int,
        replies: Replies,
    ) -> None:
        """Grant the open requests of some rules, for as long as `may_go_on` allows the nodes that this adds."""
        core = self._core
        self._has_refused = False
        requests: list[_Request] = []
        joining: dict[Expr, None] = {}
        for request in self._open(contents, rules):
            if not may_go_on(replies.growth):
                replies.is_complete = False
                break
            self._prove(request)
            requests.append(request)
            for _, claim in request.claims if self._may_use_the_graph(request) else ():
                if claim not in joining:
                    joining[claim] = None
                    replies.growth += 0 if claim in database.numbers else contents.missing(claim)
        replies.is_complete &= not self._has_refused
        forms = self._join(database, list(joining)) if joining else {}
        replies.growth = 0
        for request in requests:
            if not may_go_on(replies.growth):
                replies.is_complete = False
                break
            proved = {clause: (claim, self._first_proved(forms.get(claim, ()))) for clause, claim in request.claims}
            clause = next((clause for clause, (_, form) in proved.items() if form is None), None)
            restated = tuple((claim, form) for claim, form in proved.values() if form is not None)
            if request.rule.kind is Kind.MATCH:
                self._apply(request, clause, restated, contents, replies, iteration)
            elif clause is None:
                replies.answers.append(Grant(request.rule, request.terms, restated))
        if core.log is not None:
            core.log.charge_to(None)

    def _open(self, contents: Contents, rules: Sequence[EgglogRule]) -> Iterator[_Request]:
        """Yield the requests in an order that is the same in any process: by rule, and then with small terms first."""
        places = {rule.number: place for place, rule in enumerate(rules)}
        rows = [row for name, table in contents.tables.items() if name.startswith("Asked") for row in table]
        rows = [(places[number], *classes) for number, *classes, _ in rows if number in places]
        for place, *classes in sorted(rows, key=lambda row: (row[0], *map(contents.order.__getitem__, row[1:]))):
            rule = rules[place]
            if rule.source is not None and rule.source.is_shipped and not self._core.limits.take_request():
                self._has_refused = True
                continue
            root = [contents.best[classes.pop(0)]] if rule.kind is Kind.MATCH else []
            holes = {rule.holes[at]: owner for at, owner in zip(rule.asked, classes, strict=True)}
            terms = {hole: contents.binding(hole, owner) for hole, owner in holes.items()}
            variables = rule.holes if rule.source is None else rule.source.variables
            bindings = {variables[at]: terms[rule.holes[at]] for at in rule.asked}
            before = contents.matched_term(rule.pattern, holes, terms) if root else TRUE
            yield _Request(rule, (*root, *terms.values()), bindings, before)

    def _prove(self, request: _Request) -> None:
        """Put the guard to the prover as it is written, once for each choice of terms."""
        rule, core = request.rule.source, self._core
        if rule is None or not rule.clauses:
            return
        key = (rule, *request.bindings.items())
        if key not in self._unproved:
            if core.log is not None:
                core.log.charge_to(rule)
            claims = self._unproved[key] = []
            for clause in core.unproved(rule, request.bindings, request.before):
                claim = clause if rule.is_shipped else instance(clause, request.bindings)
                if not rule.is_shipped and self._computes_to_true(rule, claim):
                    continue
                claims.append((clause, claim))
                if rule.is_shipped or is_numeric(clause):  # it is not going to hold
                    break
        request.claims = self._unproved[key]

    def _computes_to_true(self, rule: CompiledRule, claim: Expr) -> bool:
        """Tell whether a claim is true of its literals alone. The prover knows no rationals and calls no function."""
        with called_by(lambda: rule.rewrite.rule.title):
            return computed(claim, self._calls) is TRUE

    @staticmethod
    def _may_use_the_graph(request: _Request) -> bool:
        """Tell whether a guard's claims may join the e-graph.

        The shipped rules' guards are for the prover alone, and no copy may be made of a `?` or an impure term.
        """
        rule = request.rule.source
        if rule is None or rule.is_shipped:
            return False
        return not any(is_numeric(claim) or claim.flags & (HAS_ANY | IMPURE) for _, claim in request.claims)

    def _join(self, database: Database, claims: list[Expr]) -> dict[Expr, list[Expr]]:
        """Add claims to the e-graph, and return the other forms in which each may be proved.

        These are the cheapest, and the one over the assumptions' own terms. So the assumptions join the e-graph too.
        """
        clauses = [clause for fact in self._core.assumptions for clause in clauses_of(fact) if not clause.flags]
        declared = {c: [node for node in postorder(c) if isinstance(node.op, DeclaredOp)] for c in clauses}
        assumed = [Merge(c, TRUE, Builtin.ASSUMPTION) for c in clauses if declared[c] and c not in database.numbers]
        if (new := tuple(claim for claim in claims if claim not in database.numbers)) or assumed:
            database.perform(Add(new, tuple(assumed)))
        contents = read_cheapest(database, claims, self._preferred)
        forms = {
            c: [contents.literals.get(own, contents.best[own])] for c, own in zip(claims, contents.roots, strict=True)
        }
        owners: dict[Expr, Handle | None] = {}
        known = {database.find(term, owners): term for terms in declared.values() for term in terms}
        for claim in claims if known else ():
            database.find(claim, owners)
            forms[claim].append(replace(claim, {n: known[owners[n]] for n in postorder(claim) if owners[n] in known}))
        return {claim: [form for form in found if form is not claim] for claim, found in forms.items()}

    def _maker_of(self, call: Expr) -> str:
        """Name what may have made a term that is being folded: the rules whose right sides have its operator."""
        makers = {
            r.rewrite.rule.title: None for r in self._core.rules if call.op in [n.op for n in postorder(r.rewrite.rhs)]
        }
        is_given = any(node.op is call.op for node in postorder(self._core.input))
        return "a term from " + " or ".join([*["the input"] * (is_given or not makers), *makers])

    def _first_proved(self, forms: Iterable[Expr]) -> Expr | None:
        for form in forms:
            if form not in self._verdicts:
                self._verdicts[form] = self._core.proves(form)
            if self._verdicts[form]:
                return form
        return None

    def _apply(
        self,
        request: _Request,
        clause: Expr | None,
        restated: tuple[tuple[Expr, Expr], ...],
        contents: Contents,
        replies: Replies,
        iteration: int,
    ) -> None:
        """Carry out a whole match, unless this clause of its guard or a hazard stands against it."""
        rule, before, source, core = request.rule, request.before, request.rule.source, self._core
        if source is None:
            with called_by(lambda: self._maker_of(before)):
                value = folded(before, self._calls)
            if value is not None:
                replies.merges.append(Merge(before, value, Builtin.FOLD))
                replies.growth += 1
            replies.answers.append(Grant(rule, request.terms))
            return
        if (key := (source, before, clause, *request.terms)) in self._refused:
            return
        if core.log is not None:
            core.log.charge_to(source)
        after = rewritten(core, source, request.bindings, before) if clause is None else Refusal(clause)
        bindings = tuple(request.bindings.values())
        if isinstance(after, Refusal):
            replies.notes.append(Application(source, before, bindings, after.outcome, None, after.cause, iteration))
            self._refused.add(key)
        elif core.limits.prunes(source) and after.cost > request.terms[0].cost:
            replies.notes.append(Application(source, before, bindings, Outcome.COST, after, None, iteration))
            self._refused.add(key)
        else:
            replies.answers.append(Grant(rule, request.terms))
            if after is not before and contents.find(after) != contents.find(request.terms[0]):
                replies.merges.append(Merge(before, after, Use(source, request.bindings, restated)))
                replies.growth += contents.missing(after)
